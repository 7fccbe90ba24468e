// Package workload is what each client process does with its locks.
package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/test/chaos/internal/history"
	"github.com/zklock/zklock/test/chaos/internal/store"
)

const (
	// A crowd is goroutines that lock one key together, crowdTurns times each, so that they share tickets.
	crowds        = 3 // at a time
	smallestCrowd = 30
	largestCrowd  = 250
	crowdTurns    = 2
	dawdlers      = 3 // members of a crowd who hold for some milliseconds
	// patience bounds a wait for a busy key, so that one cut-off holder does not stop everybody's work.
	patience = 2 * time.Second
)

// Worker runs the workload of one client process.
type Worker struct {
	Index   int // from 0 to Clients-1
	Seed    uint64
	FirstID history.HoldID // the worker numbers its holds from here
	Rate    int            // acquisitions a second to aim for

	Busy *zklock.Client
	// Quiet does nothing but hold. A session that writes learns of a cut-off follower from its own unanswered requests,
	// while this one depends on the lease alone.
	Quiet *zklock.Client
	// Sleepy has no node most of the time. It locks when Wake says so, and now and then of its own accord.
	Sleepy *zklock.Client
	Wake   <-chan struct{}

	Store  store.Store
	Report func(history.Report) // must be safe for concurrent use, and be done with its argument when it returns

	began  time.Time
	holds  atomic.Int64
	orders atomic.Int64
}

// Run works until ctx ends, and returns with everything unlocked.
func (w *Worker) Run(ctx context.Context) {
	var loops sync.WaitGroup
	var stream uint64
	loop := func(rest time.Duration, step func(context.Context, *rand.Rand)) {
		stream++
		random := rand.New(rand.NewPCG(w.Seed, uint64(w.FirstID)+stream))
		loops.Go(func() {
			for Sleep(ctx, between(random, 0, 2*rest)) {
				step(ctx, random)
			}
		})
	}
	w.began = time.Now()
	for range crowds {
		loop(100*time.Millisecond, w.crowd)
	}
	loop(300*time.Millisecond, w.errand)
	loop(0, w.sale)
	loop(time.Second, w.permits(func(*rand.Rand) lock { return semaphore(w.Busy, BusySemaphore, busyLimit) }))
	loop(time.Second, w.permits(func(random *rand.Rand) lock { return weighted(w.Busy, 1+random.IntN(weightedLimit)) }))
	loop(time.Second, w.permits(func(random *rand.Rand) lock { return moving(w.Busy, 1+random.IntN(2)) }))
	loop(100*time.Millisecond, w.lead)
	loop(0, w.nap)
	loop(0, w.keeper(queueLocks(w.Quiet, LongKeys[w.Index])))
	loop(0, w.keeper([]lock{semaphore(w.Quiet, LongSemaphores[w.Index], longLimit)}))
	next, second := (w.Index+1)%Clients, (w.Index+2)%Clients
	loop(0, w.rival(mutex(w.Busy, LongKeys[next])))
	loop(0, w.rival(mutex(w.Busy, NapKeys[next])))
	loop(0, w.rival(writer(w.Busy, LongKeys[second])))
	loop(0, w.rival(semaphore(w.Busy, LongSemaphores[next], longLimit)))
	loops.Wait()
}

// crowd sends many goroutines at one key at once, if the worker is behind its pace. The further behind, the larger the
// crowd: after an outage or on a slow machine it catches up with more holds a ticket, not with more load on the servers.
func (w *Worker) crowd(ctx context.Context, random *rand.Rand) {
	behind := int(time.Since(w.began).Seconds()*float64(w.Rate)) - int(w.holds.Load())
	if behind <= 0 {
		return
	}
	key := pick(random, BusyKeys)
	l := pick(random, []lock{
		mutex(w.Busy, key), reentrant(w.Busy, key), writer(w.Busy, key), reader(w.Busy, key), lingering(w.Busy, key),
		lingering(w.Busy, homeKeys[w.Index]), lingering(w.Busy, homeKeys[w.Index]),
	}).within(patience)
	impatient := l.within(between(random, 0, 10*time.Millisecond))
	var crowd sync.WaitGroup
	for member := range min(smallestCrowd+behind/(crowds*crowdTurns), largestCrowd) {
		var stay time.Duration
		if member < dawdlers {
			stay = between(random, 0, 4*time.Millisecond)
		}
		crowd.Go(func() {
			for turn := 0; turn < crowdTurns && w.use(ctx, l, stay); {
				turn++
			}
		})
	}
	w.use(ctx, impatient, 0)
	crowd.Wait()
}

// errand does one of the things that crowds do not.
func (w *Worker) errand(ctx context.Context, random *rand.Rand) {
	key := pick(random, BusyKeys)
	anyLock := func(keys []string) lock { return pick(random, queueLocks(w.Busy, pick(random, keys))) }
	moment := between(random, 0, 30*time.Millisecond)
	pick(random, []func(){
		func() { w.use(ctx, anyLock(slices.Concat(BusyKeys, homeKeys)).trying(), moment) },
		func() { w.use(ctx, anyLock(BusyKeys).within(moment), 0) },
		func() { w.use(ctx, anyLock(idleKeys).within(patience), moment) },
		func() { w.use(ctx, anyLock(homeKeys).within(patience), 0) },
		func() { w.use(ctx, mutex(w.Busy, key, zklock.WithMaxWait(moment)), 0) },
		func() {
			l := all(w.Busy, key, pick(random, homeKeys), pick(random, idleKeys))
			w.use(ctx, pick(random, []lock{l.within(patience), l.within(moment), l.trying()}), 0)
		},
		func() { w.reenter(ctx, reentrant(w.Busy, key).within(patience)) },
		func() { w.downgrade(ctx, key, moment) },
	})()
}

// reenter fans goroutines out under one hold. They share its token, so the fence cannot keep them apart: only the lock can.
func (w *Worker) reenter(ctx context.Context, l lock) {
	outer := w.acquire(ctx, l, 0)
	if outer == nil {
		return
	}
	defer outer.release()
	var nested sync.WaitGroup
	for range 3 {
		nested.Go(func() {
			if inner := w.acquire(outer.hold.Context(), l, outer.record.ID); inner != nil {
				inner.work(ctx, 0)
				inner.release()
			}
		})
	}
	nested.Wait()
}

func (w *Worker) downgrade(ctx context.Context, key string, d time.Duration) {
	write := w.acquire(ctx, writer(w.Busy, key).within(patience), 0)
	if write == nil {
		return
	}
	write.work(ctx, 0)
	read := w.acquire(write.hold.Context(), reader(w.Busy, key), write.record.ID)
	write.release()
	if read != nil {
		read.work(ctx, d)
		read.release()
	}
}

// permits sends several callers at a semaphore at once.
func (w *Worker) permits(choose func(*rand.Rand) lock) func(context.Context, *rand.Rand) {
	return func(ctx context.Context, random *rand.Rand) {
		var callers sync.WaitGroup
		for range busyLimit + 1 {
			l, d := choose(random), between(random, 0, 200*time.Millisecond)
			l = pick(random, []lock{l.within(patience), l.within(patience), l.within(d), l.trying()})
			callers.Go(func() { w.use(ctx, l, d) })
		}
		callers.Wait()
	}
}

// lead campaigns until it has served one term to its end. Lead campaigns again after each that is cut short.
func (w *Worker) lead(ctx context.Context, random *rand.Rand) {
	election := w.Quiet.Election(ElectionKey)
	l, called := describe("leader", history.Exclusive, election, ElectionKey), history.Now()
	err := zklock.Lead(ctx, election, func(term context.Context, _ int64) error {
		hold := zklock.HoldFrom(term)
		h := w.begin(l, hold, 0, called)
		h.work(term, between(random, 0, w.Quiet.SessionTimeout()))
		h.look()
		h.record.Lost = errors.Is(hold.Err(), zklock.ErrLost)
		h.report()
		called = history.Now()
		return context.Cause(term)
	})
	if err != nil && !errors.Is(err, zklock.ErrLostAfter) {
		w.reportFailure(l, err)
	}
}

// nap locks after a time without nodes, so that its lease rests on what an idle session has heard.
func (w *Worker) nap(ctx context.Context, random *rand.Rand) {
	timeout := w.Sleepy.SessionTimeout()
	select {
	case <-ctx.Done():
		return
	case <-w.Wake:
	case <-time.After(between(random, 2*timeout, 10*timeout)):
	}
	w.use(ctx, mutex(w.Sleepy, NapKeys[w.Index]).within(timeout), timeout*2/3)
}

// keeper holds for several session timeouts at a time, so that faults meet holds that depend on the lease.
func (w *Worker) keeper(locks []lock) func(context.Context, *rand.Rand) {
	return func(ctx context.Context, random *rand.Rand) {
		timeout := w.Quiet.SessionTimeout()
		w.use(ctx, pick(random, locks), between(random, 2*timeout, 5*timeout))
	}
}

// rival waits behind a keeper for as long as it takes, and enters the moment that ZooKeeper lets it.
func (w *Worker) rival(l lock) func(context.Context, *rand.Rand) {
	return func(ctx context.Context, random *rand.Rand) {
		w.use(ctx, l, lookEvery)
		Sleep(ctx, between(random, 0, time.Second))
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(random.Int64N(int64(high-low)+1))
}
