package order

import (
	"context"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed"
)

// swamped is a multiple of the plain rate that is more than a mutex can serve in any way.
const swamped = 9

// duringJam has an outsider take the lock again and again while the fleet swamps it. Each time it
// may wait one turn of each node ahead.
func duringJam(t *testing.T, w *world, choose chooser, lock func() (unlock func() error)) {
	t.Helper()
	tree, swamping := w.server.Tree(t), sale(choose, swamped)
	swamping.lasts = 5 * time.Second
	r := w.start(swamping)
	defer r.finish()
	time.Sleep(swamping.lasts / 2) // until the nodes from before the jam have gone
	for time.Since(r.began) < swamping.lasts {
		arrived, ahead := time.Now(), make(chan int, 1)
		time.AfterFunc(roundTrip, func() {
			nodes, _, _ := tree.Children(hot) // none fails the test
			ahead <- len(nodes)
		})
		unlock := lock()
		waited, nodes := time.Since(arrived), time.Duration(<-ahead)
		require.NoError(t, unlock())
		assert.LessOrEqual(t, waited, nodes*(turn+shortHold+handOver), "behind %d nodes", nodes)
		assert.Less(t, waited, swamping.deadline)
		assert.LessOrEqual(t, int(nodes), 2*fleet+1, "nodes in line: the jam does not last")
	}
}

func TestQuietClientWaitsOneTurnOfEachNodeAhead(t *testing.T) {
	eachOwnership(t, func(t *testing.T, w *world, choose chooser) {
		quiet := w.connect().Mutex(hot)
		duringJam(t, w, choose, func() func() error { return testbed.Lock(t, quiet).Unlock })
	})
}

func TestWriterIsNotStarvedByAJamOfReadersAndWriters(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		quiet := w.connect().RWMutex(hot)
		duringJam(t, w, readWrite, func() func() error { return testbed.Lock(t, quiet).Unlock })
	})
}

func TestForeignNodeWaitsOneTurnOfEachNodeAhead(t *testing.T) {
	eachOwnership(t, func(t *testing.T, w *world, choose chooser) {
		peer := zk.NewLock(w.far().Tree(t).Conn, hot, zk.WorldACL(zk.PermAll))
		duringJam(t, w, choose, func() func() error {
			require.NoError(t, peer.Lock())
			return peer.Unlock
		})
	})
}

func TestNewcomerWithDeadlinesIsServedInAJam(t *testing.T) {
	for name, choose := range map[string]chooser{
		"mutex": mutex, "writer": readWrite, "semaphore": semaphore(2, 1), "All": hotAndOwnKey("/users"),
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				r := w.start(sale(choose, swamped))
				defer r.finish()
				time.Sleep(r.lasts / 3)
				for n := 1 << 20; time.Since(r.began) < r.lasts; n += 4 {
					newcomer := choose(w.connect(), n).lock
					require.NoError(t, testbed.Pass(testbed.Context(t, r.deadline), newcomer))
				}
			})
		})
	}
}

func TestHeavyCallIsNotStarvedByAJamOfLightOnes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const limit = 4
		heavy := semaphore(limit, limit)(w.connect(), limit-1).lock
		r := w.start(sale(semaphore(limit, 1), 3*swamped))
		defer r.finish()
		time.Sleep(r.lasts / 3)
		require.NoError(t, testbed.Pass(testbed.Context(t, r.deadline), heavy))
	})
}

func TestPatientCallOfASwampedClientIsServed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		r := w.start(sale(mutex, swamped))
		defer r.finish()
		time.Sleep(r.lasts / 3)
		// The calls ahead of it in its client have all gone after one deadline, and then its turn comes.
		ctx, cancel := context.WithTimeout(t.Context(), r.deadline+fleet*(turn+shortHold+handOver))
		defer cancel()
		require.NoError(t, testbed.Pass(ctx, w.clients[0].Mutex(hot)))
	})
}
