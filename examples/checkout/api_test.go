package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/examples/stock/shop"
	"github.com/zklock/zklock/zklockfake"
)

const oneItem = `{"items":{"sku-1":1}}`

// A fixture is the API on a fake ZooKeeper, with 5 of sku-1 in stock.
type fixture struct {
	api
	t    *testing.T
	fake *zklockfake.Fake
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	store, err := shop.Open(t.Context(), filepath.Join(t.TempDir(), "checkout.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.DB.Close()) })
	require.NoError(t, store.Add(t.Context(), "sku-1", 5))

	observer, metrics, err := newMetrics()
	require.NoError(t, err)
	fake := zklockfake.New(t)
	buyer := shop.Buyer{Locks: fake.Client(zklock.WithObserver(observer)), Store: store, MaxWait: patience}
	return &fixture{api: api{buyer: buyer, store: store, metrics: metrics}, t: t, fake: fake}
}

func (f *fixture) call(method, target, key, body string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(f.t.Context(), method, target, strings.NewReader(body))
	r.Header.Set("Idempotency-Key", key)
	w := httptest.NewRecorder()
	f.routes().ServeHTTP(w, r)
	return w
}

func (f *fixture) get(target string) *httptest.ResponseRecorder {
	return f.call(http.MethodGet, target, "", "")
}

func (f *fixture) order(key, body string) *httptest.ResponseRecorder {
	return f.call(http.MethodPost, "/orders", key, body)
}

func assertRetryable(t *testing.T, w *httptest.ResponseRecorder, status int, code string) {
	t.Helper()
	assert.Equal(t, status, w.Code)
	assert.Contains(t, w.Body.String(), `"code":"`+code+`"`)
	assert.Equal(t, "1", w.Header().Get("Retry-After"))
}

// losingStore loses the lock just before it deducts.
type losingStore struct{ *fixture }

func (s losingStore) Deduct(ctx context.Context, token int64, order shop.Order) error {
	s.fake.Lose(shop.LockPath("sku-1"))
	<-ctx.Done()
	return s.store.Deduct(ctx, token, order)
}

func TestLockLost(t *testing.T) {
	f := newFixture(t)
	f.buyer.Store = losingStore{f}
	assertRetryable(t, f.order("key", oneItem), http.StatusInternalServerError, "lock_lost")
	assert.JSONEq(t, `{"left":5}`, f.get("/stock/sku-1").Body.String())
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Regexp(t, `zklock_losses_total\{.*\} 1\n`, f.get("/metrics").Body.String())
	}, patience, 10*time.Millisecond)

	f.buyer.Store = f.store
	assert.Equal(t, http.StatusOK, f.order("key", oneItem).Code)
	assert.JSONEq(t, `{"left":4}`, f.get("/stock/sku-1").Body.String())
}

func TestBusy(t *testing.T) {
	f := newFixture(t)
	f.buyer.MaxWait = 0
	held, err := f.fake.Client().Mutex(shop.LockPath("sku-1")).Lock(t.Context())
	require.NoError(t, err)
	assertRetryable(t, f.order("key", oneItem), http.StatusTooManyRequests, "busy")
	require.NoError(t, held.Unlock())
}

func TestUnavailable(t *testing.T) {
	f := newFixture(t)
	f.buyer.MaxWait = 50 * time.Millisecond
	f.fake.SetReachable(false)
	assertRetryable(t, f.get("/readyz"), http.StatusServiceUnavailable, "unavailable")
	assertRetryable(t, f.order("key", oneItem), http.StatusServiceUnavailable, "unavailable")

	f.fake.SetReachable(true)
	assert.Eventually(t, func() bool { return f.get("/readyz").Code == http.StatusOK }, patience, 10*time.Millisecond)
}

func TestOrders(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		name, key, body string
		status          int
		says            string
	}{
		{"placed", "first", oneItem, 200, `"order":"first"`},
		{"repeated", "first", oneItem + "\n", 200, `"order":"first"`},
		{"key reused", "first", `{"items":{"sku-1":2}}`, 422, "key_reused"},
		{"sold out", "key", `{"items":{"sku-1":5}}`, 409, "sold_out"},
		{"unknown product", "key", `{"items":{"sku-1":1,"../😀":1}}`, 404, "unknown_product"},
		{"empty product", "key", `{"items":{"":1}}`, 404, "unknown_product"},
		{"no key", "", oneItem, 400, "Idempotency-Key"},
		{"long key", strings.Repeat("k", maxKeyBytes+1), oneItem, 400, "Idempotency-Key"},
		{"no body", "key", "", 400, "must look like"},
		{"no items", "key", "{}", 400, "no items"},
		{"misspelt field", "key", `{"item":{"sku-1":1}}`, 400, "unknown field"},
		{"negative quantity", "key", `{"items":{"sku-1":-1}}`, 400, "below 1"},
		{"fractional quantity", "key", `{"items":{"sku-1":1.5}}`, 400, "must look like"},
		{"two orders", "key", oneItem + oneItem, 400, "goes on after"},
		{"long product", "key", `{"items":{"` + strings.Repeat("x", zklock.MaxPathBytes) + `":1}}`, 413, "too_large"},
		{"long body", "key", strings.Repeat(" ", maxBodyBytes) + oneItem, 413, "too_large"},
	} {
		w := f.order(c.key, c.body)
		assert.Equal(t, c.status, w.Code, c.name)
		assert.Contains(t, w.Body.String(), c.says, c.name)
		assert.JSONEq(t, `{"left":4}`, f.get("/stock/sku-1").Body.String(), c.name)
	}
	assert.Equal(t, http.StatusNotFound, f.get("/stock/sku-9").Code)
}
