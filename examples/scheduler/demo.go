package main

// This file lets the example run with one command. A real service needs none of it.

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/zklock/zklock/zklocktest"
)

// demonstrate runs the processes on a new database, and checks what they did.
func (c *config) demonstrate(ctx context.Context) (err error) {
	servers := c.servers
	if servers == "" {
		fmt.Println("starting ZooKeeper...")
		var ensemble *zklocktest.Ensemble
		if ensemble, err = zklocktest.Launch(ctx); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, ensemble.Close()) }()
		servers = ensemble.Servers()
	}
	dir, err := os.MkdirTemp("", "zklock-example-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	db := filepath.Join(dir, "tasks.db")
	tasks, err := openStore(ctx, db, c.tasks)
	if err != nil {
		return err
	}
	defer tasks.db.Close()

	fmt.Printf("tasks: %d, processes: %d. Try kill -9 on any pid below.\n", c.tasks, c.processes)
	var nodes sync.WaitGroup
	for range c.processes {
		nodes.Go(func() {
			if err := c.runChild(ctx, servers, db); err != nil && ctx.Err() == nil {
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

// runChild runs this program as one process, which gets SIGTERM when ctx ends.
func (c *config) runChild(ctx context.Context, servers, db string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, "-servers", servers, "-db", db,
		"-tasks", fmt.Sprint(c.tasks), "-work", c.work.String(), "-session-timeout", c.sessionTimeout.String())
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("pid %d ended: %w", cmd.Process.Pid, err)
	}
	return nil
}
