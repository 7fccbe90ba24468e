package znode_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zklock/zklock/internal/znode"
)

// drawLine returns nodes in order of arrival, numbered as a server would number
// them, also at the end of its counter.
func drawLine(t *rapid.T, markers ...znode.Marker) []znode.Node {
	counter := rapid.SampledFrom([]int64{0, 999_999_995, 1<<31 - 1<<16 - 3, math.MaxInt32 - 3}).Draw(t, "counter")
	line := make([]znode.Node, rapid.IntRange(1, 12).Draw(t, "length"))
	for i := range line {
		sequence := counter + int64(i)
		if sequence > math.MaxInt32 {
			sequence = int64(int32(math.MaxInt32 + rapid.Int64Range(0, 3).Draw(t, "overlap")))
		}
		prefix := znode.Prefix(rapid.StringMatching(`[0-9a-f]{36}`).Draw(t, "id"), rapid.SampledFrom(markers).Draw(t, "marker"), 0)
		node, ok := znode.Parse(fmt.Sprintf("%s%010d", prefix, sequence))
		require.True(t, ok)
		if node.Worn() {
			node.Czxid = int64(i + 1)
		}
		line[i] = node
	}
	return line
}

func TestCompareGivesArrivalOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := drawLine(t, znode.Mutex, znode.Writer, znode.Reader)
		sorted := rapid.Permutation(line).Draw(t, "listing")
		slices.SortFunc(sorted, znode.Compare)
		require.Equal(t, line, sorted)
	})
}

func TestBlockerIsTheNearestConflictAhead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := drawLine(t, znode.Mutex, znode.Writer, znode.Reader)
		listing := rapid.Permutation(line).Draw(t, "listing")
		for i, self := range line {
			want := i - 1
			for self.Mode == znode.Shared && want >= 0 && line[want].Mode == znode.Shared {
				want--
			}
			blocker, blocked := znode.Blocker(self, listing, 0)
			require.Equal(t, want >= 0, blocked)
			if blocked {
				require.Equal(t, line[want], blocker)
			}
		}
	})
}

func TestOnlyTheFirstLeasesWithinTheLimitHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line, limit := drawLine(t, znode.Lease), rapid.IntRange(1, 6).Draw(t, "limit")
		listing := rapid.Permutation(line).Draw(t, "listing")
		for i, self := range line {
			_, blocked := znode.Blocker(self, listing, limit)
			require.Equal(t, i >= limit, blocked)
		}
	})
}

func TestTheOldestRecordedLimitIsEstablished(t *testing.T) {
	lease := func(limit, sequence int) string {
		return fmt.Sprintf("%s%010d", znode.Prefix(id, znode.Lease, limit), sequence)
	}
	assert.Equal(t, 2, znode.EstablishedLimit(znode.Contenders([]string{lease(5, 9), lease(0, 1), lease(2, 4)})))
	assert.Zero(t, znode.EstablishedLimit(znode.Contenders([]string{lease(0, 1)})))
}
