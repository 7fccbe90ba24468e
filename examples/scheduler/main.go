// Scheduler shares tasks among several processes, any of which may be killed, so that every task
// takes effect exactly once.
//
// The code to copy is in node.go and store.go. This file starts the processes and counts.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/examples/internal/demo"
	"github.com/zklock/zklock/examples/internal/sqlite"
)

type config struct {
	processes, tasks     int
	work, sessionTimeout time.Duration
	servers              string
	db                   string // set by the parent, for a node
}

func main() {
	var c config
	flag.IntVar(&c.processes, "processes", 3, "processes, each a worker and a candidate for scheduler")
	flag.IntVar(&c.tasks, "tasks", 24, "tasks to run")
	flag.DurationVar(&c.work, "work", 2*time.Second, "time that a task takes")
	flag.DurationVar(&c.sessionTimeout, "session-timeout", 4*time.Second, "time until a killed process's locks are freed")
	flag.StringVar(&c.servers, "servers", "", demo.ServersUsage)
	flag.StringVar(&c.db, "child-db", "", "internal: run as one process, on this database")
	log.SetOutput(os.Stdout)
	log.SetFlags(log.Ltime)
	demo.Main(c.check, c.run)
}

func (c *config) check() error {
	switch {
	case c.processes < 1 || c.processes > 50:
		return errors.New("-processes must be from 1 to 50")
	case c.tasks < 1 || c.tasks > 10_000:
		return errors.New("-tasks must be from 1 to 10000")
	case c.work < 0:
		return errors.New("-work must not be negative")
	case c.sessionTimeout < time.Second:
		return errors.New("-session-timeout must be at least 1s")
	}
	return nil
}

func (c *config) run(ctx context.Context) error {
	if c.db != "" {
		return c.runNode(ctx)
	}
	return demo.WithZooKeeper(ctx, c.servers, func(servers string) error {
		return demo.WithTempDir(func(dir string) error { return c.runCluster(ctx, servers, filepath.Join(dir, "tasks.db")) })
	})
}

func (c *config) runNode(ctx context.Context) error {
	db, err := sqlite.Open(ctx, c.db, schema)
	if err != nil {
		return err
	}
	defer db.Close()
	client, err := zklock.Connect(ctx, c.servers, zklock.WithSessionTimeout(c.sessionTimeout))
	if err != nil {
		return err
	}
	defer client.Close()
	node{name: fmt.Sprint("pid ", os.Getpid()), locks: client, store: store{db}, taskTime: c.work}.run(ctx)
	return nil
}

func (c *config) runCluster(ctx context.Context, servers, path string) error {
	db, err := sqlite.Open(ctx, path, schema)
	if err != nil {
		return err
	}
	defer db.Close()
	tasks := store{db}
	if err := tasks.add(ctx, c.tasks); err != nil {
		return err
	}

	fmt.Printf("tasks: %d, processes: %d. Try kill -9 on any pid below.\n", c.tasks, c.processes)
	var nodes sync.WaitGroup
	for range c.processes {
		nodes.Go(func() {
			if err := runChild(ctx, "-servers="+servers, "-child-db="+path); err != nil && ctx.Err() == nil {
				log.Print(err)
			}
		})
	}
	nodes.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := tasks.audit(ctx); err != nil {
		return err
	}
	fmt.Printf("ok: every task took effect exactly once (%d in all)\n", c.tasks)
	return nil
}

func runChild(ctx context.Context, args ...string) error {
	cmd, err := demo.Child(ctx, args...)
	if err != nil {
		return err
	}
	cmd.Stdout = os.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("pid %d ended: %w", cmd.Process.Pid, err)
	}
	return nil
}
