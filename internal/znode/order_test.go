package znode_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zklock/zklock/internal/znode"
)

// drawLine returns nodes in order of arrival, numbered as a server would number
// them, also at the end of its counter.
func drawLine(t *rapid.T, markers ...znode.Marker) []znode.Node {
	counter := rapid.SampledFrom([]int64{0, 999_999_995, 1<<31 - 1<<16 - 3, math.MaxInt32 - 3, -1_000_000_003, -3}).Draw(t, "counter")
	line := make([]znode.Node, rapid.IntRange(1, 12).Draw(t, "length"))
	for i := range line {
		sequence := counter + int64(i)
		if sequence > math.MaxInt32 {
			sequence = int64(int32(math.MaxInt32 + rapid.Int64Range(0, 3).Draw(t, "overlap")))
		}
		prefix := znode.Claim{Marker: rapid.SampledFrom(markers).Draw(t, "marker")}.Prefixes(rapid.StringMatching(`[0-9a-f]{34}`).Draw(t, "id") + fmt.Sprintf("%02d", i))[0]
		node, ok := znode.Parse(fmt.Sprintf("%s%010d", prefix, sequence))
		require.True(t, ok)
		line[i] = node
	}
	if slices.ContainsFunc(line, znode.Node.Worn) {
		for i := range line {
			line[i].Czxid = int64(i + 1)
		}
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

func TestFindLocatesEveryNodeAndNoOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := drawLine(t, znode.Mutex, znode.Reader)
		for i, node := range line {
			at, found := znode.Find(line, []string{node.Name})
			require.True(t, found)
			require.Equal(t, i, at)
			_, found = znode.Find(slices.Delete(slices.Clone(line), i, i+1), []string{node.Name})
			require.False(t, found)
		}
	})
}
