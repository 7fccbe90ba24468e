package connect

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
)

// A spy counts the requests that carry several reads, and can disguise them as
// a kind that the server does not know.
type spy struct {
	disguise bool
	batches  atomic.Int64
	newest   atomic.Pointer[spiedConn]
}

type spiedConn struct {
	net.Conn
	spy     *spy
	greeted bool
}

func (s *spy) option() zklock.Option {
	return zklock.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		spied := &spiedConn{Conn: conn, spy: s}
		s.newest.Store(spied)
		return spied, nil
	})
}

func (c *spiedConn) Write(frames []byte) (int, error) {
	const opcodeAt, multiRead, unknown = 8, 22, 99
	for rest := frames; len(rest) > 0; rest, c.greeted = rest[4+binary.BigEndian.Uint32(rest):], true {
		if c.greeted && binary.BigEndian.Uint32(rest[opcodeAt:]) == multiRead {
			if c.spy.batches.Add(1); c.spy.disguise {
				binary.BigEndian.PutUint32(rest[opcodeAt:], unknown)
			}
		}
	}
	return c.Conn.Write(frames)
}

const crowd = 96

// inCrowd does work for many different paths at the same time.
func inCrowd(t *testing.T, root string, work func(i int, path string) error) {
	t.Helper()
	var group errgroup.Group
	for i := range crowd {
		group.Go(func() error { return work(i, fmt.Sprint(root, "-", i)) })
	}
	require.NoError(t, group.Wait())
}

func passThrough(ctx context.Context, l zklock.Locker) error {
	return zklock.Do(ctx, l, func(context.Context, int64) error { return nil })
}

func TestReadsThatTravelTogetherKeepTheirOwnOutcomes(t *testing.T) {
	needServer(t)
	ctx, root, watcher := within(t, patience), newPath(), new(spy)
	client := connect(t, address, watcher.option())
	rival, private := connect(t, address), connect(t, address, as("alice"))
	outcomes := []error{nil, zklock.ErrLocked, zklock.ErrPermission}
	for i := range crowd {
		if holder := []*zklock.Client{nil, rival, private}[i%3]; holder != nil {
			defer lock(t, holder.Mutex(fmt.Sprint(root, "-", i), zklock.WithOwner(fmt.Sprint(i)))).Unlock()
		}
	}

	for round := 0; round < 3 || watcher.batches.Load() == 0; round++ {
		inCrowd(t, root, func(i int, path string) error {
			if err := passThrough(ctx, client.Mutex(path, zklock.WithMaxWait(0))); !errors.Is(err, outcomes[i%3]) {
				return fmt.Errorf("%s: want %w, got %w", path, outcomes[i%3], err)
			}
			if i%3 != 1 {
				return nil
			}
			line, err := client.Contenders(ctx, path)
			if err == nil && assert.NotEmpty(t, line) {
				assert.Equal(t, fmt.Sprint(i), line[0].Owner)
			}
			return err
		})
	}
}

func TestReadsThatTravelTogetherSurviveReconnectsWithCredentials(t *testing.T) {
	needServer(t)
	ctx, root, watcher := within(t, patience), newPath(), new(spy)
	client := connect(t, address, as("alice"), watcher.option())
	for round := 0; round < 10 || watcher.batches.Load() == 0; round++ {
		inCrowd(t, root, func(i int, path string) error {
			if i == crowd/2 {
				_ = watcher.newest.Load().Close() // it may have been closed already
			}
			return passThrough(ctx, client.Mutex(path))
		})
	}
}

// ZooKeeper 3.5 refuses a multiRead, and hangs up, as any server does with an unknown request.
func TestAServerWithoutMultiReadCostsNoLock(t *testing.T) {
	needServer(t)
	ctx, root, watcher := within(t, patience), newPath(), &spy{disguise: true}
	client := connect(t, address, watcher.option())
	held := lock(t, client.Mutex(newPath()))
	load := func() {
		inCrowd(t, root, func(_ int, path string) error { return passThrough(ctx, client.Mutex(path)) })
	}
	for watcher.batches.Load() == 0 {
		load()
	}
	refused := watcher.batches.Load()
	for range 3 {
		load()
	}
	assert.Equal(t, refused, watcher.batches.Load())
	assert.NoError(t, held.Unlock())
}
