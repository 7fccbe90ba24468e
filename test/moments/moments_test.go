package moments

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/zklockfake"
	"github.com/zklock/zklock/zklocktest"
)

// These tests stop the queue at moments that seeded interleavings rarely hit.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	opExists    = 3
	opChildren  = 12
	opMultiRead = 22
	noAuth      = -102
)

// A meddler shows each request to a hook, which may block it, or have its reply
// turned into a denial.
type meddler struct {
	net.Conn
	hook    func(op uint32, body []byte) (deny bool)
	denied  sync.Map // of xids
	greeted bool
	unread  []byte
}

func (m *meddler) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; m.greeted = true {
		frame := rest[4 : 4+binary.BigEndian.Uint32(rest)]
		if rest = rest[4+len(frame):]; m.greeted && m.hook(binary.BigEndian.Uint32(frame[4:]), frame[8:]) {
			m.denied.Store(binary.BigEndian.Uint32(frame), true)
		}
	}
	return m.Conn.Write(p)
}

func (m *meddler) Read(p []byte) (int, error) {
	if len(m.unread) == 0 {
		frame, err := wire.ReadFrame(m.Conn, wire.MaxRequestBytes)
		if err != nil {
			return 0, err
		}
		if _, denied := m.denied.Load(binary.BigEndian.Uint32(frame)); denied {
			_, _ = binary.Encode(frame[12:], binary.BigEndian, int32(noAuth))
		}
		m.unread = wire.AppendFrame(nil, frame)
	}
	n := copy(p, m.unread)
	m.unread = m.unread[n:]
	return n, nil
}

func meddledClient(fake *zklockfake.Fake, hook func(op uint32, body []byte) bool) *zklock.Client {
	return fake.Client(zklock.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := fake.Dial(ctx, network, address)
		return &meddler{Conn: conn, hook: hook}, err
	}))
}

// plainClient sees the fake past the library. The caller closes it.
func plainClient(t *testing.T, fake *zklockfake.Fake) *zk.Conn {
	conn, _, err := zk.Connect([]string{"127.0.0.1"}, time.Minute, zk.WithLogInfo(false),
		zk.WithDialer(func(network, address string, _ time.Duration) (net.Conn, error) {
			return fake.Dial(t.Context(), network, address)
		}))
	require.NoError(t, err)
	return conn
}

// settle lets the bubble's clock pass the fairness window.
func settle() { time.Sleep(100 * time.Millisecond) }

func lockLater(ctx context.Context, lock zklock.Locker) <-chan error {
	result := make(chan error, 1)
	go func() { result <- zklock.Do(ctx, lock, func(context.Context, int64) error { return nil }) }()
	settle()
	return result
}

func TestARevokedTicketIsCancelledDuringItsLastListing(t *testing.T) {
	for range 20 { // a select decides what happens next
		synctest.Test(t, func(t *testing.T) {
			fake := zklockfake.New(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var armed atomic.Bool
			lock := meddledClient(fake, func(op uint32, _ []byte) bool {
				if op == opChildren && armed.Swap(false) {
					cancel()
					settle()
				}
				return false
			}).Mutex("/a")
			holder := fake.Client()
			held, err := holder.Mutex("/a").Lock(t.Context())
			require.NoError(t, err)
			first, second := lockLater(ctx, lock), lockLater(t.Context(), lock)

			line, err := holder.Contenders(t.Context(), "/a")
			require.NoError(t, err)
			operator := plainClient(t, fake)
			_, err = operator.Set(line[1].Node, []byte("__REVOKE__"), -1)
			require.NoError(t, err)
			operator.Close()
			settle()

			armed.Store(true)
			require.NoError(t, held.Unlock())
			require.ErrorIs(t, <-first, context.Canceled)
			require.NoError(t, <-second)
		})
	}
}

func TestTryRLockDoesNotTrustAnOldListing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		var armed atomic.Bool
		listing := make(chan struct{})
		rw := meddledClient(fake, func(op uint32, _ []byte) bool {
			if op == opChildren && armed.Swap(false) {
				close(listing)
				settle()
			}
			return false
		}).RWMutex("/a")
		writer, err := fake.Client().RWMutex("/a").Lock(t.Context())
		require.NoError(t, err)
		waiter := lockLater(t.Context(), rw.RLocker())

		armed.Store(true)
		require.NoError(t, writer.Unlock())
		<-listing
		reader, err := rw.TryRLock(t.Context())
		require.NoError(t, err)
		assert.NoError(t, reader.Unlock())
		assert.NoError(t, <-waiter)
	})
}

// Later servers than 3.8.0 check the ACL on exists, which is the idle heartbeat.
func TestAnUnreadableRootShortensNoLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := meddledClient(zklockfake.New(t), func(op uint32, body []byte) bool {
			return op == opExists && binary.BigEndian.Uint32(body) == uint32(len("/"))
		})
		time.Sleep(client.SessionTimeout() * 5 / 6)
		held, err := client.Mutex("/a").TryLock(t.Context())
		require.NoError(t, err)
		time.Sleep(2 * client.SessionTimeout())
		assert.NoError(t, held.Unlock())
	})
}

func TestAHoldNestedInAllKeepsItsOtherPathsReentrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := zklockfake.New(t).Client()
		all, err := client.All([]string{"/a", "/b"}).Lock(t.Context())
		require.NoError(t, err)
		a, err := client.ReentrantMutex("/a").Lock(all.Context())
		require.NoError(t, err)
		require.NoError(t, all.Unlock())

		_, err = client.Mutex("/b").TryLock(a.Context())
		require.ErrorIs(t, err, zklock.ErrDeadlock)
		b, err := client.ReentrantMutex("/b").TryLock(a.Context())
		require.NoError(t, err)
		assert.NoError(t, a.Unlock())
		assert.NoError(t, b.Unlock())
	})
}

func TestAnUnlockedReadHoldNestedInAllBlocksNoWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := zklockfake.New(t).Client()
		all, err := client.All([]string{"/a", "/b"}).Lock(t.Context())
		require.NoError(t, err)
		defer all.Unlock()
		read, err := client.RWMutex("/a").RLock(all.Context())
		require.NoError(t, err)
		b, err := client.ReentrantMutex("/b").Lock(read.Context())
		require.NoError(t, err)
		defer b.Unlock()
		require.NoError(t, read.Unlock())

		write, err := client.RWMutex("/a").TryLock(b.Context())
		require.NoError(t, err)
		assert.NoError(t, write.Unlock())
	})
}

func TestCancelledCallsLeaveNoGoroutinesWhenTheirSharedReadIsCutOff(t *testing.T) {
	for range 20 { // the scheduler decides who sees the cut first
		synctest.Test(t, func(t *testing.T) {
			const calls = 60
			fake := zklockfake.New(t)
			var cut atomic.Bool
			client := meddledClient(fake, func(op uint32, _ []byte) bool {
				if op == opMultiRead && !cut.Swap(true) {
					fake.SetReachable(false)
				}
				return false
			})
			require.NoError(t, client.Ping(t.Context()))
			before := runtime.NumGoroutine()
			for round := 0; !cut.Load(); round++ {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				var group sync.WaitGroup
				for i := range calls {
					group.Go(func() {
						if err := <-lockLater(ctx, client.Mutex(fmt.Sprint("/", round, "-", i))); err != nil {
							assert.ErrorIs(t, err, context.DeadlineExceeded)
						}
					})
				}
				group.Wait()
				cancel()
			}
			settle()
			assert.Less(t, runtime.NumGoroutine()-before, calls/2)
		})
	}
}

func TestAWaiterGetsPastItsClientsUndeletableNode(t *testing.T) {
	client, err := zklock.Connect(t.Context(), zklocktest.Start(t).Servers(),
		zklock.WithACL(zklock.ACL{Scheme: "world", ID: "anyone", Perms: zklock.PermRead | zklock.PermCreate}))
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	held, err := client.Mutex("/a").Lock(ctx)
	require.NoError(t, err)
	waiter := lockLater(ctx, client.Mutex("/a", zklock.WithOwner("on a ticket of its own")))
	require.Eventually(t, func() bool {
		line, err := client.Contenders(ctx, "/a")
		return err == nil && len(line) == 2
	}, time.Minute, 10*time.Millisecond)

	require.ErrorIs(t, held.Unlock(), zklock.ErrPermission)
	assert.NoError(t, <-waiter)
}

func TestParentsGoWhenTheServerHasRemovedTheDirectory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		require.NoError(t, <-lockLater(t.Context(), fake.Client().Mutex("/a/b/c")))
		server := plainClient(t, fake)
		defer server.Close()
		require.NoError(t, server.Delete("/a/b/c", -1))

		time.Sleep(2 * time.Second)
		left, _, err := server.Exists("/a")
		require.NoError(t, err)
		assert.False(t, left)
	})
}
