package znode_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zklock/zklock/internal/znode"
)

const id = "0f8fad5b-d9cb-469f-a165-70867728950e"

var recipeNames = map[string]znode.Mode{
	"_c_" + id + "-lock-":      znode.Exclusive,
	"_c_" + id + "-__WRIT__":   znode.Exclusive,
	"_c_" + id + "-__READ__":   znode.Shared,
	"_c_" + id + "-lease-":     znode.Permit,
	"0f8fad5bd9cb__lock__":     znode.Exclusive,
	"0f8fad5bd9cb__rlock__":    znode.Shared,
	"lock":                     znode.Exclusive,
	"lock-":                    znode.Exclusive,
	"write-":                   znode.Exclusive,
	"read-":                    znode.Shared,
	"x-72057594037927936-lock": znode.Exclusive,
}

func TestParseKnowsEveryRecipe(t *testing.T) {
	for prefix, mode := range recipeNames {
		for sequence, worn := range map[int32]bool{0: false, 42: false, math.MaxInt32: true, math.MinInt32: true, math.MinInt32 + 3: true} {
			name := fmt.Sprintf("%s%010d", prefix, sequence)
			node, ok := znode.Parse(name)
			require.True(t, ok, name)
			assert.Equal(t, mode, node.Mode, name)
			assert.Equal(t, worn, node.Worn(), name)
		}
	}
}

func TestParseIgnoresUnrelatedChildren(t *testing.T) {
	for _, name := range []string{
		"", "config", "locks", "leases", "0000000001", "lock-", "lock-1", "lock-00000000x1", "lock-9999999999",
		"job-0000000001", "thread-0000000001", "release-0000000001", "clock0000000001", "lock-0000000001.bak",
	} {
		_, ok := znode.Parse(name)
		assert.False(t, ok, name)
	}
}

// Other clients, and other releases, find our nodes by these names.
func TestNamesAreAStableFormat(t *testing.T) {
	assert.Equal(t, "_c_"+id+"-lock-", znode.Prefix(id, znode.Mutex, 0))
	assert.Equal(t, "_c_"+id+"-__WRIT__", znode.Prefix(id, znode.Writer, 0))
	assert.Equal(t, "_c_"+id+"-__READ__", znode.Prefix(id, znode.Reader, 0))
	assert.Equal(t, "_c_"+id+"-of5-lease-", znode.Prefix(id, znode.Lease, 5))
	assert.Equal(t, "_c_"+id+"__lock__", znode.TwinPrefix(id, znode.Writer))
	assert.Equal(t, "_c_"+id+"__rlock__", znode.TwinPrefix(id, znode.Reader))
}

func TestOurNamesParseBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := znode.NewID()
		marker := rapid.SampledFrom([]znode.Marker{znode.Mutex, znode.Writer, znode.Reader, znode.Lease}).Draw(t, "marker")
		sequence := rapid.Int64Range(0, math.MaxInt32).Draw(t, "sequence")
		prefix, limit := znode.TwinPrefix(id, marker), 0
		if marker == znode.Lease {
			limit = rapid.IntMin(1).Draw(t, "limit")
		}
		if marker == znode.Lease || rapid.Bool().Draw(t, "primary") {
			prefix = znode.Prefix(id, marker, limit)
		}
		node, ok := znode.Parse(fmt.Sprintf("%s%010d", prefix, sequence))
		require.True(t, ok)
		require.Equal(t, marker.Mode(), node.Mode)
		require.Equal(t, sequence, node.Sequence)
		require.Equal(t, id, node.ID())
		require.Equal(t, limit, node.Limit())
	})
}

func FuzzParse(f *testing.F) {
	for prefix := range recipeNames {
		f.Add(prefix + "0000000042")
		f.Add(prefix + "-2147483648")
	}
	f.Add("_c_" + id + "-of5-lease-0000000001")
	f.Fuzz(func(t *testing.T, name string) {
		_, escapedContends := znode.Parse(znode.Escape(name))
		require.False(t, escapedContends)
		node, ok := znode.Parse(name)
		if !ok {
			return
		}
		require.True(t, strings.HasSuffix(name, fmt.Sprintf("%010d", node.Sequence)))
		require.Contains(t, name, node.ID())
		require.GreaterOrEqual(t, node.Limit(), 0)
	})
}
