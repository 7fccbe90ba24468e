package order

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Behind the long hold, each call has a ticket of its own, and is about to give up when that
// comes first. So no client has had a turn, and no ticket lasts as long as its listing.
func TestALineThatIsOverloadedBehindALongHoldRecovers(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.clients = w.clients[:3]
		hold, err := w.connect().Mutex(hot).Lock(t.Context())
		require.NoError(t, err)
		r := w.start(load{mutexWithOwnOwner, 6000, 1500 * time.Millisecond, shortHold, 300 * time.Millisecond})
		time.Sleep(400 * time.Millisecond)
		require.NoError(t, hold.Unlock())
		assert.Greater(t, r.finish().servedRate(), 0.7/shortHold.Seconds())
	})
}
