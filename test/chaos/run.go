package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/test/chaos/internal/check"
	"github.com/zklock/zklock/test/chaos/internal/history"
	"github.com/zklock/zklock/test/chaos/internal/store"
	"github.com/zklock/zklock/test/chaos/internal/workload"
	"github.com/zklock/zklock/zklocktest"
)

const (
	servers      = 3
	stockTick    = 2 * time.Second
	pollInterval = 100 * time.Millisecond
	// holdsPerProcess spaces the hold IDs of the processes.
	holdsPerProcess = 1e9
)

// run is the ensemble and the clients of one run.
type run struct {
	options
	ensemble *zklocktest.Ensemble
	tree     tree
	dir      string // temporary
	recorder *recorder
	links    [workload.Clients]*zklocktest.Link
	logs     [workload.Clients]*os.File
	operator *zklock.Client // moves the limit

	// While the lanes run, only the client lane changes these.
	clients [workload.Clients]atomic.Pointer[process]
	started int
}

// record carries out a run. With an error it returns as much of the history as there is, or nil.
func record(ctx context.Context, o options) (h *history.History, err error) {
	r := &run{options: o}
	if r.dir, err = os.MkdirTemp("", "zklock-chaos"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.dir)) }()
	counters, err := store.Open(r.dir, workload.QueueKeys())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, counters.Close()) }()
	r.ensemble, err = zklocktest.Launch(ctx, zklocktest.WithServers(servers), zklocktest.WithTickTime(stockTick),
		zklocktest.WithConfig("request_throttle_max_requests", fmt.Sprint(serverCapacity)),
		zklocktest.WithConfig("throttled_op_wait_time", fmt.Sprint(shedAfter.Milliseconds())))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.ensemble.Close()) }()
	if r.tree, err = openTree(r.ensemble.Servers()); err != nil {
		return nil, err
	}
	defer r.tree.close()

	if r.operator, err = zklock.Connect(ctx, r.ensemble.Servers(), zklock.WithSessionTimeout(sessionTimeout)); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.operator.Close()) }()

	r.recorder = newRecorder()
	if err := r.setLimit(ctx, workload.GreatestLimit); err != nil {
		return nil, err
	}
	defer r.killClients()
	for i := range workload.Clients {
		if r.links[i], err = r.ensemble.NewLink(); err != nil {
			return nil, err
		}
		if r.logs[i], err = os.Create(filepath.Join(o.out, fmt.Sprintf("client-%d.log", i))); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, r.logs[i].Close()) }()
		if err := r.startClient(i); err != nil {
			return nil, err
		}
	}
	r.recorder.printf("%d servers (%s) and %d clients started", servers, r.ensemble.Backend(), workload.Clients)

	err = r.disturb(ctx)
	r.recorder.edit(func(h *history.History) { h.Stop = history.Now() })
	if err == nil {
		err = r.windDown(ctx)
	}
	r.killClients()
	commits, storeErr := counters.Commits()
	if storeErr != nil {
		return nil, errors.Join(err, storeErr)
	}
	return r.recorder.finish(commits), err
}

func (r *run) startClient(i int) error {
	r.started++
	p, err := startProcess(clientConfig{
		Index: i, Seed: r.seed, FirstID: history.HoldID(r.started) * holdsPerProcess,
		Rate: max(r.rate/workload.Clients, 1), Servers: r.links[i].Servers(), Dir: r.dir,
	}, r.logs[i], r.recorder)
	if err == nil {
		r.clients[i].Store(p)
	}
	return err
}

func (r *run) killClients() {
	for i := range r.clients {
		if p := r.clients[i].Load(); p != nil {
			p.kill()
		}
	}
}

// disturb runs both lanes and moves the limit for the run's duration, and then waits until the busy keys have recovered from the last fault.
func (r *run) disturb(ctx context.Context) error {
	began := time.Now()
	if err := r.awaitWork(ctx, history.Now()); err != nil {
		return err
	}
	lanes, laneCtx := errgroup.WithContext(ctx)
	for _, l := range []lane{serverLane, clientLane} {
		lanes.Go(func() error { return r.runLane(laneCtx, began, plan(r.seed, l, r.kinds, r.duration)) })
	}
	lanes.Go(func() error { return r.moveLimit(laneCtx, began.Add(r.duration-settling)) })
	if err := lanes.Wait(); err != nil {
		return err
	}
	healed := history.Now()
	workload.Sleep(ctx, r.duration-time.Since(began))
	return r.awaitWork(ctx, healed, workload.BusyKeys...)
}

// runLane injects each fault at its time, or as soon after as the previous one has been recovered from.
// On a slow machine it leaves out those that no longer fit, but never the first.
func (r *run) runLane(ctx context.Context, began time.Time, steps []step) error {
	for i, s := range steps {
		if !workload.Sleep(ctx, s.at-time.Since(began)) {
			return context.Cause(ctx)
		}
		if i > 0 && !s.fits(time.Since(began), r.duration) {
			continue
		}
		fault := history.Fault{Kind: s.kind.name, Lane: int(s.kind.lane), Start: history.Now()}
		target, err := s.kind.inject(r, ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", fault.Kind, err)
		}
		fault.Target, fault.End = target, history.Now()
		r.recorder.edit(func(h *history.History) { h.Faults = append(h.Faults, fault) })
		r.recorder.printf("%s (%s) for %.1fs", fault.Kind, target, fault.End.Sub(fault.Start).Seconds())

		if err := r.awaitWork(ctx, fault.End); err != nil {
			return err
		}
		if s.kind.lane == serverLane {
			if err := r.awaitServers(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) awaitServers() error {
	for i := range servers {
		if err := r.ensemble.AwaitServing(i); err != nil {
			return fmt.Errorf("server %d: %w", i, err)
		}
	}
	return nil
}

// awaitWork waits until every client, and each of the keys, has had a grant since t.
func (r *run) awaitWork(ctx context.Context, t history.Instant, keys ...string) error {
	return await(ctx, "work did not resume", func() bool { return r.recorder.grantedSince(t, keys...) })
}

// await polls done for at most check.ResumeLimit.
func await(ctx context.Context, failure string, done func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, check.ResumeLimit, fmt.Errorf("%s within %s", failure, check.ResumeLimit))
	defer cancel()
	for !done() {
		if !workload.Sleep(ctx, pollInterval) {
			return context.Cause(ctx)
		}
	}
	return nil
}
