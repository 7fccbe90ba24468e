// Package demo is the scaffolding that lets each example run with one command.
// A real service needs none of it.
package demo

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/zklock/zklock/zklocktest"
)

// Main parses the flags, then calls run with a context that ends on the first interrupt or SIGTERM.
// It exits with 2 if there are arguments or check refuses the flags, and with 1 if run fails.
func Main(check func() error, run func(context.Context) error) {
	flag.Parse()
	err := check()
	if flag.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "error: %v (-h lists the flags)\n", err)
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// ServersUsage describes the -servers flag of every example.
const ServersUsage = "connect `string` of an existing ZooKeeper ensemble (default: start a temporary server)"

// WithZooKeeper calls fn with servers or, if that is empty, with the address of a server
// that lasts until fn returns.
func WithZooKeeper(ctx context.Context, servers string, fn func(servers string) error) (err error) {
	if servers != "" {
		return fn(servers)
	}
	fmt.Println("starting ZooKeeper...")
	ensemble, err := zklocktest.Launch(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ensemble.Close()) }()
	return fn(ensemble.Servers())
}

// WithTempDir calls fn with a directory that lasts until fn returns.
func WithTempDir(fn func(dir string) error) error {
	dir, err := os.MkdirTemp("", "zklock-example-")
	if err != nil {
		return err
	}
	return errors.Join(fn(dir), os.RemoveAll(dir))
}

// Child prepares another process of this program, with this one's flags followed by extra,
// which override them. The process gets SIGTERM when ctx ends.
func Child(ctx context.Context, extra ...string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var args []string
	flag.Visit(func(f *flag.Flag) { args = append(args, "-"+f.Name+"="+f.Value.String()) })
	cmd := exec.CommandContext(ctx, self, append(args, extra...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace
	cmd.Stderr = os.Stderr
	return cmd, nil
}

// stopGrace is how long a child has between SIGTERM and being killed.
const stopGrace = 5 * time.Second
