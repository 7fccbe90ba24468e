package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zklock/zklock/test/chaos/internal/history"
	"github.com/zklock/zklock/test/chaos/internal/workload"
)

// The faults in this file stall one direction of the link between the leader and a follower.

const (
	// instant is time enough for a write, and two are too few for a client to give up on its connection.
	instant = sessionTimeout / 20

	// A server works on serverCapacity requests at a time, and refuses one that has had to wait for longer than shedAfter.
	serverCapacity = 100
	shedAfter      = 100 * time.Millisecond
)

// turnStall keeps the leader's pings from a follower until the sessions there are about to expire. Then the sleepy clients
// lock, and their answers get back while the follower's reports do not. One of them can reach no other server.
func (r *run) turnStall(ctx context.Context, s step) (string, error) {
	leader, err := r.ensemble.Leader()
	if err != nil {
		return "", err
	}
	end := time.Now().Add(s.length)
	client, follower := r.onFollower(s, history.Sleepy, otherServers(leader))
	r.links[client].Cut(otherServers(follower)...)
	defer r.links[client].Heal(otherServers(follower)...)
	defer r.ensemble.Heal()

	r.ensemble.StallBetween(leader, follower)
	workload.Sleep(ctx, sessionTimeout*4/5)
	for i := range r.clients {
		_ = r.clients[i].Load().order(orderWake) // the other lane may have killed it
	}
	workload.Sleep(ctx, instant)
	if err := r.ensemble.Pause(follower); err != nil { // or a report could slip through as the stall turns
		return "", err
	}
	r.ensemble.Heal()
	r.ensemble.StallBetween(follower, leader)
	if err := r.ensemble.Resume(follower); err != nil {
		return "", err
	}
	workload.Sleep(ctx, instant)
	r.ensemble.StallBetween(leader, follower)
	workload.Sleep(ctx, time.Until(end))
	return fmt.Sprintf("server %d with client %d", follower, client), nil
}

// flickerStall changes the direction of a stall so often that most clients stay where they are.
func (r *run) flickerStall(ctx context.Context, s step) (string, error) {
	leader, err := r.ensemble.Leader()
	if err != nil {
		return "", err
	}
	follower := otherServers(leader)[s.roll%2]
	random := rand.New(rand.NewPCG(r.seed, uint64(s.roll)))
	for from, to, end := leader, follower, time.Now().Add(s.length); time.Now().Before(end) && ctx.Err() == nil; from, to = to, from {
		r.ensemble.StallBetween(from, to)
		workload.Sleep(ctx, time.Duration(random.Int64N(int64(3*instant))))
		r.ensemble.Heal()
	}
	return fmt.Sprint("server ", follower), nil
}

// shedLoad makes a follower refuse its clients' requests, at little cost to the machine. Again and again it fills the
// follower with syncs that cannot reach the leader, for long enough that whatever waits behind them is refused.
func (r *run) shedLoad(ctx context.Context, s step) (string, error) {
	leader, err := r.ensemble.Leader()
	if err != nil {
		return "", err
	}
	_, follower := r.onFollower(s, history.Busy, otherServers(leader))
	filler, err := openTree(r.ensemble.Addr(follower))
	if err != nil {
		return "", err
	}
	defer filler.close()
	if err := await(ctx, "the follower did not answer", func() bool { return filler.sync() == nil }); err != nil {
		return "", err
	}
	const metric = "zk_throttled_ops"
	before, err := r.ensemble.Metric(follower, metric)
	if err != nil {
		return "", err
	}
	var ownFailures atomic.Int64
	for end := time.Now().Add(s.length); time.Now().Before(end) && ctx.Err() == nil; {
		r.ensemble.StallBetween(follower, leader)
		var syncs sync.WaitGroup
		for range serverCapacity {
			syncs.Go(func() {
				if filler.sync() != nil {
					ownFailures.Add(1)
				}
			})
		}
		workload.Sleep(ctx, 3*shedAfter)
		r.ensemble.Heal()
		syncs.Wait()
		workload.Sleep(ctx, shedAfter/2)
	}
	after, err := r.ensemble.Metric(follower, metric)
	shed := int(max(after-before-ownFailures.Load(), 0))
	r.recorder.edit(func(h *history.History) { h.Shed += shed })
	return fmt.Sprintf("server %d, %d requests", follower, shed), err
}
