// Command chaos runs zklock clients against a three-server ensemble under a seeded schedule of faults, and checks the
// recorded history against the library's promises. README.md describes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

type options struct {
	duration time.Duration
	seed     uint64
	rate     int
	kinds    []faultKind
	out      string
}

var errViolation = errors.New("the history breaks a promise")

func main() {
	var err error
	if len(os.Args) == 3 && os.Args[1] == clientCommand {
		err = clientMain(os.Args[2])
	} else {
		err = runnerMain()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		if errors.Is(err, errViolation) {
			os.Exit(1)
		}
		os.Exit(2)
	}
}

func runnerMain() error {
	o := options{kinds: faultKinds}
	flag.DurationVar(&o.duration, "duration", time.Minute, "how long the clients work")
	flag.Uint64Var(&o.seed, "seed", 0, "seed of the schedule and the workload (default random)")
	flag.IntVar(&o.rate, "rate", 600, "acquisitions a second that the clients together aim for")
	flag.StringVar(&o.out, "out", "out", "`directory` in which to write seed-N/")
	flag.Func("faults", "comma-separated `kinds` of fault (default all): "+strings.Join(kindNames(), ", "), func(list string) (err error) {
		o.kinds, err = parseKinds(list)
		return err
	})
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.duration < minDuration:
		return fmt.Errorf("-duration must be at least %s, to leave room for a fault", minDuration)
	case o.rate <= 0:
		return errors.New("-rate must be positive")
	case o.seed == 0:
		o.seed = 1 + rand.Uint64N(1e9)
	}
	o.out = filepath.Join(o.out, fmt.Sprintf("seed-%d", o.seed))
	if err := os.MkdirAll(o.out, 0o750); err != nil {
		return err
	}
	fmt.Printf("seed %d, for %s, writing to %s\n", o.seed, o.duration, o.out)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	h, err := record(ctx, o)
	stop()
	if h == nil {
		return err
	}
	return judge(o, h, err)
}
