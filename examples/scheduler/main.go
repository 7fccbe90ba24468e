// Scheduler shares tasks among several processes, any of which may be killed, so that every task
// takes effect exactly once. README.md describes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/zklock/zklock"
)

type config struct {
	processes, tasks     int
	work, sessionTimeout time.Duration
	servers, db          string
}

func main() {
	var c config
	flag.IntVar(&c.processes, "processes", 3, "processes, each a worker and a candidate for scheduler")
	flag.IntVar(&c.tasks, "tasks", 24, "tasks to run")
	flag.DurationVar(&c.work, "work", 2*time.Second, "time that a task takes")
	flag.DurationVar(&c.sessionTimeout, "session-timeout", 4*time.Second, "time until a killed process's locks are freed")
	flag.StringVar(&c.servers, "servers", "", "connect `string` of an existing ZooKeeper ensemble (default: start a temporary server)")
	flag.StringVar(&c.db, "db", "", "run one process, on the tasks in this SQLite `file` (default: run the whole demonstration)")
	flag.Parse()
	if err := c.check(); err != nil {
		fmt.Fprintf(os.Stderr, "error: %v (-h lists the flags)\n", err)
		os.Exit(2)
	}
	log.SetOutput(os.Stdout)
	log.SetFlags(log.Ltime)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	run := c.runNode
	if c.db == "" {
		run = c.demonstrate
	}
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func (c *config) check() error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case c.processes < 1 || c.processes > 50:
		return errors.New("-processes must be from 1 to 50")
	case c.tasks < 1 || c.tasks > 10_000:
		return errors.New("-tasks must be from 1 to 10000")
	case c.work < 0:
		return errors.New("-work must not be negative")
	case c.sessionTimeout < time.Second:
		return errors.New("-session-timeout must be at least 1s")
	case c.db != "" && c.servers == "":
		return errors.New("-db needs -servers")
	}
	return nil
}

func (c *config) runNode(ctx context.Context) error {
	tasks, err := openStore(ctx, c.db, c.tasks)
	if err != nil {
		return err
	}
	defer tasks.db.Close()
	client, err := zklock.Connect(ctx, c.servers, zklock.WithSessionTimeout(c.sessionTimeout))
	if err != nil {
		return err
	}
	defer client.Close()
	err = node{name: fmt.Sprint("pid ", os.Getpid()), locks: client, store: tasks, taskTime: c.work}.run(ctx)
	if ctx.Err() != nil {
		return nil // The process was asked to stop, and has resigned.
	}
	return err
}
