package main

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// An access is the kind of lock that -x, -s or --writer asks for.
type access int

const (
	accessDefault access = iota
	accessExclusive
	accessShared
	accessWriter
)

// runFlags holds the flags of "zklock run".
type runFlags struct {
	access           access
	limit, permits   int // 0 unless given
	limitPath        string
	nonblock         bool
	timeout          time.Duration
	minHold, maxHold time.Duration
	conflictExit     int
	verbose          bool
	owner            string
	kazoo            bool
	unsupported      error
}

// flockNames maps each long flag of flock to its name here.
var flockNames = map[string]string{
	"shared": "shared", "exclusive": "exclusive", "unlock": "unlock", "nonblocking": "nonblock", "nb": "nonblock",
	"timeout": "timeout", "wait": "timeout", "conflict-exit-code": "conflict-exit-code", "close": "close",
	"no-fork": "no-fork", "verbose": "verbose", "help": "help", "version": "version",
}

func newRunFlags(cmd *cobra.Command) *runFlags {
	r := &runFlags{timeout: forever, maxHold: forever, conflictExit: exitBusy}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.BoolFuncP("exclusive", "x", "take an exclusive lock (the default; also -e)", r.accessSetter(accessExclusive))
	f.BoolFuncP("shared", "s", "take a shared lock", r.accessSetter(accessShared))
	f.BoolFunc("writer", "take an exclusive lock that Curator's read-write lock respects", r.accessSetter(accessWriter))
	f.Func("limit", "take a permit of a semaphore that has `N`", wholeNumber(&r.limit, 1, math.MaxInt32))
	f.Func("limit-path", "take a permit of a semaphore whose limit is stored at `LIMITPATH`", nonEmpty(&r.limitPath))
	f.Func("permits", "take `N` permits, all or none", wholeNumber(&r.permits, 1, math.MaxInt32))
	f.BoolVarP(&r.nonblock, "nonblock", "n", false, "fail rather than wait (also --nb, --nonblocking)")
	f.VarP(timeValue{to: &r.timeout}, "timeout", "w", "wait at most so long (also --wait)")
	f.Var(timeValue{to: &r.minHold}, "min-hold", "keep the lock at least so long, however soon the command ends")
	f.Var(timeValue{to: &r.maxHold, positive: true}, "max-hold", "end a command that runs longer, with status 124")
	f.FuncP("conflict-exit-code", "E", "exit with `CODE` instead of 1 when -n or -w gives up", wholeNumber(&r.conflictExit, 0, 255))
	f.BoolVar(&r.verbose, "verbose", false, "report the wait and its outcome, terminal or not")
	f.StringVar(&r.owner, "owner", "", "`text` that others see as the owner (default: command, host and process id)")
	f.BoolVar(&r.kazoo, "kazoo", false, "make the lock visible to Python's kazoo too")

	// The rest of flock's flags.
	f.BoolFuncP("e", "e", "", r.accessSetter(accessExclusive))
	f.BoolP("close", "o", false, "") // the command never inherits the lock
	f.BoolP("version", "V", false, "")
	f.BoolFuncP("no-fork", "F", "", r.refuser("-F is not supported: zklock has to keep running to keep the lock"))
	f.BoolFuncP("unlock", "u", "", r.refuser(`-u is not supported: see "zklock revoke" and "zklock break"`))
	for _, name := range []string{"e", "close", "version", "no-fork", "unlock"} {
		f.Lookup(name).Hidden = true
	}
	cmd.SetGlobalNormalizationFunc(unabbreviate)
	return r
}

// unabbreviate accepts, as flock does, any start of one of flock's long flags that fits no other.
func unabbreviate(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	var fits []string
	for long, ours := range flockNames {
		if strings.HasPrefix(long, name) {
			fits = append(fits, ours)
		}
	}
	if len(fits) == 1 && name != "e" { // -e needs a flag of its own
		name = fits[0]
	}
	return pflag.NormalizedName(name)
}

// check refuses flags that contradict each other.
func (r *runFlags) check() error {
	switch {
	case r.unsupported != nil:
		return r.unsupported
	case r.isSemaphore() && (r.access != accessDefault || r.kazoo):
		return errors.New("--limit and --limit-path do not go with -s, -x, --writer or --kazoo")
	case r.permits > 0 && !r.isSemaphore():
		return errors.New("--permits needs --limit or --limit-path")
	case r.permits > r.limit && r.limitPath == "":
		return fmt.Errorf("--permits %d is more than --limit %d", r.permits, r.limit)
	case r.minHold > r.maxHold:
		return fmt.Errorf("--min-hold %v is longer than --max-hold %v", r.minHold, r.maxHold)
	}
	return nil
}

func (r *runFlags) isSemaphore() bool { return r.limit > 0 || r.limitPath != "" }

// maxWait returns how long to wait for the lock. As with flock, -n overrides -w.
func (r *runFlags) maxWait() time.Duration {
	if r.nonblock {
		return 0
	}
	return r.timeout
}

// accessSetter returns the setter of -x, -s or --writer. As with flock, the last of them counts.
func (r *runFlags) accessSetter(a access) func(string) error {
	return noValue(func() { r.access = a })
}

func (r *runFlags) refuser(reason string) func(string) error {
	return noValue(func() { r.unsupported = errors.New(reason) })
}
