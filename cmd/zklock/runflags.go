package main

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// forever is the wait of a run with neither -n nor -w.
const forever = time.Duration(math.MaxInt64)

// runFlags holds the flags of "zklock run".
type runFlags struct {
	shared       bool
	limit        int // 0 unless the lock is a semaphore
	nonblock     bool
	timeout      time.Duration
	conflictExit int
	verbose      bool
	owner        string
	kazoo        bool
}

// flockSynonyms maps flock's other long names to those in its help.
var flockSynonyms = map[string]string{"nb": "nonblock", "nonblocking": "nonblock", "wait": "timeout"}

func newRunFlags(cmd *cobra.Command) *runFlags {
	r := &runFlags{timeout: forever, conflictExit: exitBusy}
	f := cmd.Flags()
	f.BoolFuncP("exclusive", "x", "take an exclusive lock (the default; also -e)", r.modeSetter(false))
	f.BoolFuncP("e", "e", "", r.modeSetter(false))
	f.Lookup("e").Hidden = true
	f.BoolFuncP("shared", "s", "take a shared lock", r.modeSetter(true))
	f.Func("limit", "take one of `N` permits of a semaphore", r.setLimit)
	f.BoolVarP(&r.nonblock, "nonblock", "n", false, "fail rather than wait (also --nb, --nonblocking)")
	f.FuncP("timeout", "w", "wait at most `SECONDS`, which may have a fraction (also --wait)", r.setTimeout)
	f.FuncP("conflict-exit-code", "E", "exit with `CODE` instead of 1 when -n or -w gives up", r.setConflictExit)
	f.BoolVar(&r.verbose, "verbose", false, "report the wait and its outcome, terminal or not")
	f.StringVar(&r.owner, "owner", "", "`text` that others see as the owner (default: command, host and process id)")
	f.BoolVar(&r.kazoo, "kazoo", false, "make the lock visible to Python's kazoo too")
	cmd.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if usual, ok := flockSynonyms[name]; ok {
			name = usual
		}
		return pflag.NormalizedName(name)
	})
	for _, other := range []string{"exclusive", "e", "shared", "kazoo"} {
		cmd.MarkFlagsMutuallyExclusive("limit", other)
	}
	return r
}

// maxWait returns how long to wait for the lock. As with flock, -n overrides -w.
func (r *runFlags) maxWait() time.Duration {
	if r.nonblock {
		return 0
	}
	return r.timeout
}

// modeSetter returns the setter of -s or -x. As with flock, the last of them counts.
func (r *runFlags) modeSetter(shared bool) func(string) error {
	return func(value string) error {
		if value != "true" {
			return errors.New("it takes no value")
		}
		r.shared = shared
		return nil
	}
}

func (r *runFlags) setLimit(value string) (err error) {
	if r.limit, err = strconv.Atoi(value); err != nil || r.limit < 1 {
		return errors.New("expected a whole number, 1 or more")
	}
	return nil
}

func (r *runFlags) setTimeout(value string) error {
	seconds, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(seconds) || seconds < 0 {
		return errors.New("expected a number of seconds, such as 5 or 0.5")
	}
	r.timeout = forever
	if seconds < math.Floor(forever.Seconds()) {
		r.timeout = time.Duration(seconds * float64(time.Second))
	}
	return nil
}

func (r *runFlags) setConflictExit(value string) (err error) {
	if r.conflictExit, err = strconv.Atoi(value); err != nil || r.conflictExit < 0 || r.conflictExit > 255 {
		return errors.New("expected an exit status from 0 to 255")
	}
	return nil
}
