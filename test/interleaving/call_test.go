package interleaving

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

var (
	semaphoreKinds = []string{"semaphore", "weighted", "shared"}
	allKinds       = append([]string{"mutex", "mutex", "reentrant", "writer", "reader", "reader", "all", "election"}, semaphoreKinds...)
)

// call makes one random attempt on a lock, and holds it for a while if that succeeds.
func (s *simulation) call(rng *rand.Rand, client int, kind string, paths []string) {
	c := s.clients[client]
	call := &call{client: client, kind: kind, paths: []string{pick(rng, paths...)}, mode: zklock.ModeExclusive}
	var newLocker testbed.NewLocker
	switch kind {
	case "mutex":
		newLocker = testbed.Mutex.New
	case "reentrant":
		newLocker = testbed.ReentrantMutex.New
	case "writer":
		newLocker = testbed.Writer.New
	case "reader":
		newLocker, call.mode = testbed.Reader.New, zklock.ModeShared
	case "election":
		newLocker, call.paths = testbed.Election.New, []string{simElection}
	case "semaphore":
		newLocker, call.mode, call.paths, call.permits = testbed.SemaphoreOf(simPermits), zklock.ModePermit, []string{simPool}, 1
	case "weighted":
		call.mode, call.paths, call.permits = zklock.ModePermit, []string{simPool}, 2+rng.IntN(simPermits-1)
		newLocker = testbed.SemaphoreOf(simPermits).With(zklock.WithPermits(call.permits))
	case "shared":
		call.mode, call.paths, call.permits = zklock.ModePermit, []string{simShared}, pick(rng, 1, 1, 2)
		newLocker = func(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
			return c.SharedSemaphore(path, simLimit, simPermits, append(opts, zklock.WithPermits(call.permits))...)
		}
	case "all":
		call.paths = slices.Compact(append(call.paths, pick(rng, simPaths[:2]...)))
		newLocker = func(c *zklock.Client, _ string, opts ...zklock.LockOption) zklock.Locker {
			return c.All(call.paths, opts...)
		}
	}
	if s.jam {
		newLocker = newLocker.With(zklock.WithOwner(fmt.Sprint(rng.Uint64())))
	}
	if call.paths[0] == simKazooPath && call.kind != "all" && rng.IntN(2) == 0 {
		newLocker, call.kind = newLocker.With(zklock.WithKazoo()), call.kind+" kazoo"
	}
	if !s.jam && rng.IntN(4) == 0 {
		newLocker, call.kind = newLocker.With(zklock.WithLinger(someTime(rng))), call.kind+" linger"
	}

	h := s.attempt(rng, call, func(opts ...zklock.LockOption) zklock.Locker { return newLocker(c, call.paths[0], opts...) })
	if h == nil {
		return
	}
	s.history.granted(call, h)
	if rng.IntN(s.rarity(10)) == 0 {
		ctx, cancel := context.WithTimeout(s.ctx, someTime(rng))
		_ = c.Revoke(ctx, call.paths[0]) // Whether or not it gets through, nothing may break.
		cancel()
	}
	if rng.IntN(2) == 0 {
		h = s.reenter(c, call, h)
	}
	stay := someTime(rng)
	if s.jam {
		stay /= 16
	}
	if s.weather == outages && rng.IntN(s.rarity(16)) == 0 {
		stay = simTimeout * 5 / 4
	}
	time.Sleep(stay)
	s.history.leaving(call)
	s.unlock(h)
}

// rarity keeps what happens once in n calls about as frequent in a flood, which has many more.
func (s *simulation) rarity(n int) int {
	if s.jam {
		return 30 * n
	}
	return n
}

// attempt locks in one of the four ways, and checks how and when that fails.
func (s *simulation) attempt(rng *rand.Rand, call *call, newLocker func(...zklock.LockOption) zklock.Locker) *zklock.Hold {
	ctx, lock, limit := s.ctx, newLocker().Lock, someTime(rng)
	if s.jam {
		limit *= 16
	}
	var allowed []error
	switch call.way = pick(rng, "Lock", "Lock", "Lock", "deadline", "max wait", "TryLock"); call.way {
	case "deadline":
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
		allowed = []error{context.DeadlineExceeded}
	case "max wait":
		limit += time.Millisecond
		lock, allowed = newLocker(zklock.WithMaxWait(limit)).Lock, []error{zklock.ErrLocked, zklock.ErrUnavailable}
	case "TryLock":
		lock, allowed, limit = newLocker().TryLock, []error{zklock.ErrLocked}, 0
		if s.weather != calm {
			allowed = append(allowed, zklock.ErrUnavailable)
		}
	}
	s.history.calling(call)
	h, err := lock(ctx)
	if call.way != "Lock" {
		slack := testbed.Promptly
		if call.way != "deadline" && s.weather != calm {
			// These do take a free lock, so they first have to tell an outage from a slow reply.
			slack = simTimeout / 4
		}
		assert.LessOrEqual(s.t, time.Since(call.began), limit+slack, "%v returned late", call)
	}
	if err != nil {
		s.history.note("%v: %v", call, err)
		assert.True(s.t, slices.ContainsFunc(allowed, func(want error) bool { return errors.Is(err, want) }), "%v: %v", call, err)
	}
	return h
}

// reenter swaps h for a hold nested in it, if its lock allows that. For a writer it is a downgrade.
func (s *simulation) reenter(c *zklock.Client, call *call, h *zklock.Hold) *zklock.Hold {
	kind, _, _ := strings.Cut(call.kind, " ")
	newLocker := map[string]testbed.NewLocker{"reentrant": testbed.ReentrantMutex.New, "writer": testbed.Reader.New, "reader": testbed.Reader.New}[kind]
	if newLocker == nil {
		return h
	}
	nested, err := newLocker(c, call.paths[0]).Lock(h.Context())
	if err != nil {
		assert.Error(s.t, h.Err(), "%v could not re-enter a live hold: %v", call, err)
		return h
	}
	assert.Equal(s.t, h.Token(), nested.Token())
	s.history.swapped(call, nested, kind == "writer")
	s.unlock(h)
	return nested
}

func (s *simulation) unlock(h *zklock.Hold) {
	start, lost := time.Now(), h.Err() != nil
	err := h.Unlock()
	assert.LessOrEqual(s.t, time.Since(start), time.Second, "Unlock returned late")
	if lost || err != nil {
		assert.ErrorIs(s.t, err, zklock.ErrLost) //nolint:testifylint // not on the test's goroutine
		assert.Equal(s.t, outages, s.weather, "a false alarm: %v", err)
	}
}
