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
		"latch-0000000001", "lock-000000001", "lock--000000001", "lock--1000000000", // keys that Path leaves alone
	} {
		_, ok := znode.Parse(name)
		assert.False(t, ok, name)
	}
}

// Other clients, and other releases, find our nodes by these names.
func TestNamesAreAStableFormat(t *testing.T) {
	const stem = "_c_" + id
	for claim, want := range map[znode.Claim][]string{
		{Marker: znode.Mutex}:                           {stem + "-lock-"},
		{Marker: znode.Latch}:                           {stem + "-latch-"},
		{Marker: znode.Writer, Kazoo: true}:             {stem + "-__WRIT__", stem + "__lock__"},
		{Marker: znode.Reader, Kazoo: true}:             {stem + "-__READ__", stem + "__rlock__"},
		{Marker: znode.Lease, Limit: 5, Extra: 1}:       {stem + "-of5-lease-", stem + "-of5-lease-"},
		{Marker: znode.Lease, Limit: znode.MovingLimit}: {stem + "-of0-lease-"},
	} {
		assert.Equal(t, want, claim.Prefixes(id))
		assert.Len(t, want, claim.Nodes())
		assert.GreaterOrEqual(t, claim.NameBytes(), len(strings.Join(want, ""))+len(want)*znode.SequenceDigits)
	}
}

func TestOurNamesParseBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := znode.NewID()
		marker := rapid.SampledFrom([]znode.Marker{znode.Mutex, znode.Writer, znode.Reader, znode.Lease, znode.Latch}).Draw(t, "marker")
		sequence := rapid.Int64Range(math.MinInt32, math.MaxInt32).Draw(t, "sequence")
		limit := 0
		if marker == znode.Lease {
			limit = rapid.IntMin(1).Draw(t, "limit")
		}
		prefix := rapid.SampledFrom(znode.Claim{Marker: marker, Limit: limit, Kazoo: limit == 0}.Prefixes(id)).Draw(t, "prefix")
		node, ok := znode.Parse(fmt.Sprintf("%s%010d", prefix, sequence))
		require.True(t, ok)
		require.Equal(t, marker.Mode(), node.Mode)
		require.Equal(t, sequence, node.Sequence)
		require.Equal(t, id, node.ID())
		require.Equal(t, limit, node.Limit())
		require.False(t, node.MayDowngrade())
	})
}

func FuzzParse(f *testing.F) {
	for prefix := range recipeNames {
		f.Add(prefix + "0000000042")
		f.Add(prefix + "-2147483648")
	}
	f.Add("_c_" + id + "-of5-lease-0000000001")
	f.Fuzz(func(t *testing.T, name string) {
		if _, escapedContends := znode.Parse(znode.Escape(name)); len(name) < len(id) { // too short for an id
			require.False(t, escapedContends)
		}
		node, ok := znode.Parse(name)
		if !ok {
			return
		}
		require.True(t, strings.HasSuffix(name, fmt.Sprintf("%010d", node.Sequence)))
		require.Contains(t, name, node.ID())
		require.GreaterOrEqual(t, node.Limit(), 0)
	})
}
