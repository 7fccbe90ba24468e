package mailbox

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestABlockedReceiverCostsBoundedMemoryAndKeepsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Mailbox
		unblock := make(chan struct{})
		m.Post(func() { <-unblock })
		synctest.Wait()

		var got []int
		for i := range 2 * capacity {
			m.Post(func() { got = append(got, i) })
		}
		close(unblock)
		m.Flush(t.Context())
		assert.Len(t, got, capacity)
		assert.IsIncreasing(t, got)
	})
}
