package connect

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
)

// countBatches counts the requests that carry reads of several paths. The probe with which each
// connection starts has only one.
func countBatches(link *proxy.Proxy) *atomic.Int64 {
	batches := new(atomic.Int64)
	link.Intercept(func(m *proxy.Message) {
		if m.Code == wire.OpMultiRead && slices.ContainsFunc(m.Ops, func(op wire.Op) bool { return op.Path != m.Ops[0].Path }) {
			batches.Add(1)
		}
	})
	return batches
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

func TestReadsThatTravelTogetherKeepTheirOwnOutcomes(t *testing.T) {
	needServer(t)
	ctx, root := testbed.Context(t, testbed.Patience), testbed.NewPath()
	client, link := testbed.Real(address).Proxied(t)
	batches := countBatches(link)
	rival, private := connect(t, address), connect(t, address, as("alice"))
	outcomes := []error{nil, zklock.ErrLocked, zklock.ErrPermission}
	for i := range crowd {
		if holder := []*zklock.Client{nil, rival, private}[i%3]; holder != nil {
			defer testbed.Lock(t, holder.Mutex(fmt.Sprint(root, "-", i), zklock.WithOwner(fmt.Sprint(i)))).Unlock()
		}
	}

	for round := 0; round < 3 || batches.Load() == 0; round++ {
		inCrowd(t, root, func(i int, path string) error {
			if err := testbed.Pass(ctx, client.Mutex(path, zklock.WithMaxWait(0))); !errors.Is(err, outcomes[i%3]) {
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
	ctx, root := testbed.Context(t, testbed.Patience), testbed.NewPath()
	client, link := testbed.Real(address).Proxied(t, as("alice"))
	batches := countBatches(link)
	for round := 0; round < 10 || batches.Load() == 0; round++ {
		inCrowd(t, root, func(i int, path string) error {
			if i == crowd/2 {
				link.Drop()
			}
			return testbed.Pass(ctx, client.Mutex(path))
		})
	}
}

// ZooKeeper 3.5 refuses a multiRead, and hangs up, as any server does with an unknown request.
func TestAServerWithoutMultiReadCostsNoLock(t *testing.T) {
	needServer(t)
	ctx, root := testbed.Context(t, testbed.Patience), testbed.NewPath()
	link, through := testbed.Real(address).Proxy(t)
	var batches atomic.Int64
	link.Intercept(func(m *proxy.Message) {
		if m.Code == wire.OpMultiRead {
			const unknown = 99
			batches.Add(1)
			m.SetCode(unknown)
		}
	})
	client := through.Connect(t)
	held := testbed.Lock(t, client.Mutex(testbed.NewPath()))
	load := func() {
		inCrowd(t, root, func(_ int, path string) error { return testbed.Pass(ctx, client.Mutex(path)) })
	}
	for batches.Load() == 0 {
		load()
	}
	refused := batches.Load()
	for range 3 {
		load()
	}
	assert.Equal(t, refused, batches.Load())
	assert.NoError(t, held.Unlock())
}
