package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/test/chaos/internal/history"
)

const (
	// All processes start a sale at the same instants. The period is no multiple of the faults'.
	salePeriod = 7 * time.Second
	saleLength = 2 * time.Second
	// orderGap is the mean time between one client's orders. Together they come faster than hand-overs.
	orderGap      = 5 * time.Millisecond
	orderPatience = time.Second
)

// sale waits for the next sale and jams its line: orders arrive at random, however many still wait.
func (w *Worker) sale(ctx context.Context, random *rand.Rand) {
	now := time.Duration(history.Now())
	if !Sleep(ctx, salePeriod-now%salePeriod) {
		return
	}
	var orders sync.WaitGroup
	defer orders.Wait()
	began := time.Now()
	for due := time.Duration(0); time.Since(began) < saleLength && Sleep(ctx, due-time.Since(began)); {
		due += time.Duration(random.ExpFloat64() * float64(orderGap))
		l := w.order(int(now/salePeriod), random).within(pick(random, []time.Duration{
			orderPatience, orderPatience, orderPatience, between(random, 0, orderPatience/10),
		}))
		orders.Go(func() { w.use(ctx, l, 0) })
	}
}

// order returns a lock with an owner of its own. The sales take turns at the types of lock.
func (w *Worker) order(sale int, random *rand.Rand) lock {
	n := int(w.orders.Add(1))
	name := fmt.Sprint("order ", w.FirstID+history.HoldID(n))
	owner := zklock.WithOwner(name)
	cart := []string{saleKey, cartKeys[w.Index*carts+n%carts]}
	buyer := []string{saleKey, buyerKeys[n%2][(w.Index*buyers+n%buyers)/2]}
	permit := describe("sale-semaphore", history.Permit, w.Busy.Semaphore(saleSemaphore, saleLimit, owner), saleSemaphore)
	permit.permits, permit.limit = 1, saleLimit
	locks := []lock{
		describe("sale-mutex", history.Exclusive, w.Busy.Mutex(saleKey, owner), saleKey),
		describe("sale-all", history.Exclusive, w.Busy.All(buyer, owner), saleKey),
		describe("sale-writer", history.Exclusive, w.Busy.RWMutex(saleKey, owner), saleKey),
		describe("sale-reader", history.Shared, w.Busy.RWMutex(saleKey, owner).RLocker(), saleKey),
	}
	withCart := describe("sale-cart", history.Exclusive, w.Busy.All(cart, owner), cart...)
	sales := [][]lock{locks[:1], locks[1:2], locks[2:], locks, {withCart}, {permit}}
	l := pick(random, sales[sale%len(sales)])
	l.owner = name
	return l
}
