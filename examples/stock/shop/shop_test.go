package shop

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklockfake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newStore has 5 each of "a" and "b", in a file whose name would break an unescaped DSN.
func newStore(t *testing.T) Store {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shop #1 100%.db")
	store, err := Open(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.DB.Close()) })
	require.FileExists(t, path)
	require.NoError(t, store.Add(t.Context(), "a", 5))
	require.NoError(t, store.Add(t.Context(), "b", 5))
	return store
}

func assertLeft(t *testing.T, store Store, a, b int) {
	t.Helper()
	for sku, want := range map[string]int{"a": a, "b": b} {
		left, err := store.Left(t.Context(), sku)
		require.NoError(t, err)
		assert.Equal(t, want, left, sku)
	}
}

func orderOfA(key string, quantity int) Order {
	return Order{Key: key, Items: map[string]int{"a": quantity}}
}

type deductFunc func(context.Context, int64, Order) error

func (f deductFunc) Deduct(ctx context.Context, token int64, order Order) error {
	return f(ctx, token, order)
}

func TestStaleHoldersWriteIsRefused(t *testing.T) {
	fake, store := zklockfake.New(t), newStore(t)
	stale, err := fake.Client().Mutex(LockPath("a")).Lock(t.Context())
	require.NoError(t, err)
	fake.Lose(LockPath("a"))

	successor := Buyer{Locks: fake.Client(), Store: store, MaxWait: time.Minute}
	require.NoError(t, successor.Buy(t.Context(), Order{Key: "new", Items: map[string]int{"a": 1, "b": 1}}))

	// A paused process has not seen its hold's context end, so this write does not use it.
	require.ErrorIs(t, store.Deduct(t.Context(), stale.Token(), orderOfA("old", 1)), ErrStale)
	assertLeft(t, store, 4, 4)
	<-stale.Context().Done()
	require.ErrorIs(t, stale.Unlock(), zklock.ErrLost)

	require.NoError(t, successor.Buy(t.Context(), orderOfA("old", 1)), "the refused order's key is still free")
	assertLeft(t, store, 3, 4)
}

func TestOneHoldMayWriteTwice(t *testing.T) {
	store := newStore(t)
	require.NoError(t, store.Deduct(t.Context(), 7, orderOfA("first", 1)))
	require.NoError(t, store.Deduct(t.Context(), 7, orderOfA("second", 1)))
	assertLeft(t, store, 3, 5)
}

func TestRepeatedOrderDeductsOnce(t *testing.T) {
	store := newStore(t)
	require.NoError(t, store.Deduct(t.Context(), 1, orderOfA("key", 5)))
	require.NoError(t, store.Deduct(t.Context(), 2, orderOfA("key", 5)), "though it is sold out by now")
	require.ErrorIs(t, store.Deduct(t.Context(), 3, orderOfA("key", 1)), ErrKeyReused)
	assertLeft(t, store, 0, 5)
}

func TestRefusedOrderTakesNothing(t *testing.T) {
	store := newStore(t)
	buyer := Buyer{Locks: zklockfake.New(t).Client(), Store: store, MaxWait: time.Minute}
	for _, c := range []struct {
		order Order
		want  error
	}{
		{Order{Key: "key", Items: map[string]int{"a": 1, "b": 6}}, ErrSoldOut},
		{Order{Key: "key", Items: map[string]int{"a": 1, "c/../'": 1}}, ErrUnknownSKU},
		{Order{Key: "key"}, ErrInvalidOrder},
		{orderOfA("key", 0), ErrInvalidOrder},
		{orderOfA("key", -1), ErrInvalidOrder},
		{orderOfA("", 1), ErrInvalidOrder},
	} {
		require.ErrorIs(t, buyer.Buy(t.Context(), c.order), c.want, c.order)
		assertLeft(t, store, 5, 5)
	}
}

func TestWriteChecksTheVersion(t *testing.T) {
	store := newStore(t)
	tx, err := store.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, write(t.Context(), tx, "a", 4, 0))
	require.ErrorIs(t, write(t.Context(), tx, "a", 3, 0), ErrConflict)
	require.NoError(t, tx.Commit())
	assertLeft(t, store, 4, 5)
}

func TestOrderWaitsForEachOfItsLocks(t *testing.T) {
	fake, store := zklockfake.New(t), newStore(t)
	buyer := Buyer{Locks: fake.Client(), Store: store}
	for _, sku := range []string{"a", "b"} {
		held, err := fake.Client().Mutex(LockPath(sku)).Lock(t.Context())
		require.NoError(t, err)
		err = buyer.Buy(t.Context(), Order{Key: "key", Items: map[string]int{"a": 1, "b": 1}})
		require.ErrorIs(t, err, zklock.ErrLocked)
		require.NoError(t, held.Unlock())
	}
	assertLeft(t, store, 5, 5)
}

func TestLossAfterCommitIsASale(t *testing.T) {
	fake, store := zklockfake.New(t), newStore(t)
	buyer := Buyer{Locks: fake.Client(), MaxWait: time.Minute}
	buyer.Store = deductFunc(func(ctx context.Context, token int64, order Order) error {
		err := store.Deduct(ctx, token, order)
		fake.Lose(LockPath("a"))
		<-ctx.Done()
		return err
	})
	require.NoError(t, buyer.Buy(t.Context(), orderOfA("key", 1)))
	assertLeft(t, store, 4, 5)
}
