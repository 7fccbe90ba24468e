package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// runProcesses runs a buying process for each job. Once all are ready it starts them together, and calls show
// with their results, which it must read to the end.
func runProcesses(ctx context.Context, jobs []job, show func(<-chan result) []result) ([]result, error) {
	results := make(chan result)
	var starting sync.WaitGroup
	starting.Add(len(jobs))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, j := range jobs {
		group.Go(func() error {
			meet := sync.OnceFunc(func() { starting.Done(); starting.Wait() })
			defer meet()
			if err := runProcess(groupCtx, j, meet, results); err != nil {
				return fmt.Errorf("buying process %d: %w", i+1, err)
			}
			return nil
		})
	}
	var err error
	go func() {
		err = group.Wait()
		close(results)
	}()
	starting.Wait()
	all := show(results)
	return all, cmp.Or(context.Cause(ctx), err)
}

// runProcess holds a process back, once it is ready, until meet returns.
func runProcess(ctx context.Context, j job, meet func(), results chan<- result) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, "-child")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // It releases its locks.
	cmd.WaitDelay, cmd.Stderr = 5*time.Second, os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err = json.NewEncoder(in).Encode(j); err == nil {
		_, err = io.CopyN(io.Discard, out, 1)
	}
	if err != nil {
		return cmp.Or(cmd.Wait(), err)
	}
	meet()
	err = in.Close()
	for decoder := json.NewDecoder(out); err == nil && decoder.More(); {
		var r result
		if err = decoder.Decode(&r); err == nil {
			results <- r
		}
	}
	return errors.Join(err, cmd.Wait())
}
