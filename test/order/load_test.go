package order

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

// A want is what one call asks for.
type want struct {
	lock    zklock.Locker
	paths   []string
	mode    zklock.Mode
	permits int // and limit, for a semaphore
	limit   int
}

// A chooser says what the nth call of a load asks of its client.
type chooser func(c *zklock.Client, n int) want

func mutex(c *zklock.Client, _ int) want { return want{lock: c.Mutex(hot), paths: []string{hot}} }

func mutexWithOwnOwner(c *zklock.Client, n int) want {
	return want{lock: c.Mutex(hot, zklock.WithOwner(fmt.Sprint("order ", n))), paths: []string{hot}}
}

// readWrite makes one call in four a writer.
func readWrite(c *zklock.Client, n int) want {
	if n%4 == 0 {
		return want{lock: c.RWMutex(hot), paths: []string{hot}}
	}
	return want{lock: c.RWMutex(hot).RLocker(), paths: []string{hot}, mode: zklock.ModeShared}
}

// semaphore lets the calls take 1 to heaviest permits in turn.
func semaphore(limit, heaviest int) chooser {
	return func(c *zklock.Client, n int) want {
		permits := 1 + n%heaviest
		return want{c.Semaphore(hot, limit, zklock.WithPermits(permits)), []string{hot}, zklock.ModePermit, permits, limit}
	}
}

func all(c *zklock.Client, paths ...string) want { return want{lock: c.All(paths), paths: paths} }

// hotAndOwnKey locks the hot path and one that nobody else wants, in dir.
func hotAndOwnKey(dir string) chooser {
	return func(c *zklock.Client, n int) want { return all(c, hot, fmt.Sprint(dir, "/", n)) }
}

// A load is calls that arrive at random, at random clients, however many are still waiting.
type load struct {
	choose   chooser
	rate     float64 // calls a second
	lasts    time.Duration
	hold     time.Duration
	deadline time.Duration // for each call
}

// sale offers a lock so many times what the plain recipe can serve.
func sale(choose chooser, times float64) load {
	return load{choose, times * plainRate(shortHold), 3 * time.Second, shortHold, time.Second}
}

// A call is one Lock, and what became of it.
type call struct {
	want
	client           int
	arrived, entered time.Time
	token            int64
	err              error
}

func (c *call) waited() time.Duration { return c.entered.Sub(c.arrived) }

// A run is a load under way. It checks each call that enters against those that it must exclude and fence.
type run struct {
	*world
	load
	began   time.Time
	callers sync.WaitGroup

	mu         sync.Mutex
	calls      []*call // in order of arrival
	served     []*call // in order of entry
	rooms      map[string]*room
	violations []string
}

// A room is what one path guards.
type room struct {
	writers, readers, permits int
	greatest, lastWriter      int64
}

func (w *world) start(l load) *run {
	r := &run{world: w, load: l, began: time.Now(), rooms: map[string]*room{}}
	r.callers.Go(func() {
		for n := 0; time.Since(r.began) < l.lasts; n++ {
			c := &call{client: w.random.IntN(len(w.clients)), arrived: time.Now()}
			c.want = l.choose(w.clients[c.client], n)
			r.calls = append(r.calls, c)
			r.callers.Go(func() { r.make(c) })
			// Never zero, so that each call is in its client's line before the next arrives.
			time.Sleep(1 + time.Duration(w.random.ExpFloat64()/l.rate*float64(time.Second)))
		}
	})
	return r
}

func (r *run) make(c *call) {
	ctx, cancel := context.WithTimeout(r.t.Context(), r.deadline)
	defer cancel()
	hold, err := c.lock.Lock(ctx)
	if c.err = err; err != nil {
		return
	}
	c.entered, c.token = time.Now(), hold.Token()
	r.enter(c)
	time.Sleep(r.hold)
	r.leave(c)
	c.err = hold.Unlock()
}

func (r *run) enter(c *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.served = append(r.served, c)
	for _, path := range c.paths {
		if r.rooms[path] == nil {
			r.rooms[path] = new(room)
		}
		in := r.rooms[path]
		before, ok := *in, false
		switch c.mode {
		case zklock.ModeExclusive:
			ok = in.writers+in.readers == 0 && c.token > in.greatest
			in.writers, in.lastWriter = in.writers+1, c.token
		case zklock.ModeShared:
			ok = in.writers == 0 && c.token > in.lastWriter
			in.readers++
		case zklock.ModePermit:
			in.permits += c.permits
			ok = in.permits <= c.limit
		}
		if in.greatest = max(in.greatest, c.token); !ok {
			r.violations = append(r.violations, fmt.Sprintf("%v hold of %q with token %d found %+v in %s", c.mode, c.paths, c.token, before, path))
		}
	}
}

func (r *run) leave(c *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range c.paths {
		switch in := r.rooms[path]; c.mode {
		case zklock.ModeExclusive:
			in.writers--
		case zklock.ModeShared:
			in.readers--
		case zklock.ModePermit:
			in.permits -= c.permits
		}
	}
}

// finish waits for every call, and requires exclusion, rising tokens and no error but a passed deadline.
func (r *run) finish() *run {
	r.t.Helper()
	r.callers.Wait()
	require.Empty(r.t, r.violations[:min(5, len(r.violations))])
	for _, c := range r.calls {
		if c.err != nil {
			require.ErrorIs(r.t, c.err, context.DeadlineExceeded)
			require.NotErrorIs(r.t, c.err, zklock.ErrUnavailable)
		}
	}
	return r
}

func (r *run) requireAllServed() {
	r.t.Helper()
	require.Zero(r.t, len(r.calls)-len(r.served), "calls of %d gave up", len(r.calls))
}

// servedRate counts the entries a second in the load's second half, by when a line that collapses has done so.
func (r *run) servedRate() float64 {
	half, entries := r.lasts/2, 0
	for _, c := range r.served {
		if at := c.entered.Sub(r.began); at >= half && at < r.lasts {
			entries++
		}
	}
	return float64(entries) / half.Seconds()
}

func (r *run) p99Wait() time.Duration {
	var waits []time.Duration
	for _, c := range r.served {
		waits = append(waits, c.waited())
	}
	slices.Sort(waits)
	return waits[len(waits)*99/100]
}

// overtaking returns the most by which a call arrived before one that entered ahead of it. Readers
// among themselves, and calls that enter at the same instant, overtake nobody.
func overtaking(served []*call) (most time.Duration) {
	var newest, newestNonReader time.Time // arrivals, of those that entered at an earlier instant
	behind := 0
	for _, c := range served {
		for ; served[behind].entered.Before(c.entered); behind++ {
			earlier := served[behind]
			if earlier.arrived.After(newest) {
				newest = earlier.arrived
			}
			if earlier.arrived.After(newestNonReader) && earlier.mode != zklock.ModeShared {
				newestNonReader = earlier.arrived
			}
		}
		if c.mode == zklock.ModeShared {
			most = max(most, newestNonReader.Sub(c.arrived))
		} else {
			most = max(most, newest.Sub(c.arrived))
		}
	}
	return most
}

func (r *run) requireOrderWithinClients() {
	r.t.Helper()
	for client := range r.clients {
		own := slices.DeleteFunc(slices.Clone(r.served), func(c *call) bool { return c.client != client })
		require.Zero(r.t, overtaking(own), "a call overtook one of its own client")
	}
}

func (r *run) requireOrderOfArrival() {
	r.t.Helper()
	r.requireOrderWithinClients()
	require.LessOrEqual(r.t, overtaking(r.served), fair, "a call overtook one of another client")
}
