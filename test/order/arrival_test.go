package order

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// queueBehindLongHold piles calls up behind holder, and then lets them through.
func queueBehindLongHold(w *world, holder *zklock.Client, choose chooser) *run {
	w.t.Helper()
	hold := testbed.Lock(w.t, holder.Mutex(hot))
	r := w.start(load{choose, 300, time.Second, shortHold, time.Hour})
	time.Sleep(2 * r.lasts)
	require.NoError(w.t, hold.Unlock())
	return r.finish()
}

// drainBurst requires that calls which arrive faster than they are served, but only for a moment, enter
// in order of arrival.
func drainBurst(w *world, choose chooser) {
	w.t.Helper()
	w.start(load{choose, 2000, 80 * time.Millisecond, shortHold, time.Hour}).finish().requireOrderOfArrival()
}

// jam returns once a jam has formed, changed the order, and served its last call.
func jam(w *world, choose chooser) {
	w.t.Helper()
	require.Greater(w.t, overtaking(w.start(sale(choose, 5)).finish().served), fair, "no jam formed")
}

func TestCallsBehindALongHoldEnterInOrderOfArrival(t *testing.T) {
	eachOwnership(t, func(_ *testing.T, w *world, choose chooser) {
		queueBehindLongHold(w, w.connect(), choose).requireOrderOfArrival()
	})
}

func TestCallsThatGiveUpBehindALongHoldLeaveTheOthersInOrder(t *testing.T) {
	eachOwnership(t, func(t *testing.T, w *world, choose chooser) {
		hold := testbed.Lock(t, w.connect().Mutex(hot))
		r := w.start(load{choose, 60, 5 * time.Second, shortHold, 2 * time.Second})
		time.Sleep(r.lasts)
		require.NoError(t, hold.Unlock())
		r.finish().requireOrderOfArrival()
	})
}

func TestLineOfLongHoldsKeepsOrderOfArrival(t *testing.T) {
	eachOwnership(t, func(_ *testing.T, w *world, choose chooser) {
		const hold = 100 * time.Millisecond
		w.start(load{choose, 5 * plainRate(hold), 4 * time.Second, hold, time.Hour}).finish().requireOrderOfArrival()
	})
}

func TestBurstDrainsInOrderOfArrival(t *testing.T) {
	eachOwnership(t, func(_ *testing.T, w *world, choose chooser) { drainBurst(w, choose) })
}

func TestLoadThatHandOversCanServeKeepsOrderOfArrival(t *testing.T) {
	eachOwnership(t, func(_ *testing.T, w *world, choose chooser) {
		light := sale(choose, 0.6)
		light.lasts = 30 * time.Second
		r := w.start(light).finish()
		r.requireAllServed()
		r.requireOrderOfArrival()
	})
}

func TestOrderOfArrivalReturnsAfterAJam(t *testing.T) {
	for _, pause := range []time.Duration{0, 200 * time.Millisecond, time.Second} {
		t.Run(fmt.Sprint("a long hold after ", pause), func(t *testing.T) {
			eachOwnership(t, func(t *testing.T, w *world, choose chooser) {
				jam(w, choose)
				time.Sleep(pause)
				r := queueBehindLongHold(w, w.clients[0], choose)
				r.requireOrderWithinClients()
				// A hold shows itself to be long only by outlasting a turn, which each client has to see.
				require.LessOrEqual(t, overtaking(r.served), 5*turn)
				r.served = slices.DeleteFunc(r.served, func(c *call) bool { return c.arrived.Sub(r.began) < 5*turn })
				r.requireOrderOfArrival()
			})
		})
	}
	t.Run("a burst", func(t *testing.T) {
		eachOwnership(t, func(_ *testing.T, w *world, choose chooser) {
			jam(w, choose)
			time.Sleep(time.Second)
			drainBurst(w, choose)
		})
	})
}

func TestExplicitFairnessWindowNeverJams(t *testing.T) {
	for _, window := range []time.Duration{0, defaultWindow} {
		for _, deadline := range []time.Duration{time.Second, time.Hour} {
			t.Run(fmt.Sprintf("window %v, deadline %v", window, deadline), func(t *testing.T) {
				eachOwnership(t, func(_ *testing.T, w *world, choose chooser) {
					overload := sale(choose, 4)
					overload.lasts, overload.deadline = 2*time.Second, deadline
					w.start(overload).finish().requireOrderOfArrival()
				}, zklock.WithFairnessWindow(window))
			})
		}
	}
}
