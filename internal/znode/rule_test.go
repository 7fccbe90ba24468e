package znode_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zklock/zklock/internal/znode"
)

// lineOf returns a node for each letter: a Mutex, Reader, Writer or Permit.
func lineOf(letters string) []znode.Node {
	var names []string
	for i, letter := range letters {
		marker := map[rune]znode.Marker{'M': znode.Mutex, 'R': znode.Reader, 'W': znode.Writer, 'P': znode.Lease}[letter]
		names = append(names, fmt.Sprintf("%s%010d", marker, i))
	}
	line, _ := znode.Contenders(names)
	return line
}

func TestRules(t *testing.T) {
	exclusive, shared := znode.Exclusion{Mode: znode.Exclusive}, znode.Exclusion{Mode: znode.Shared}
	for _, c := range []struct {
		rule     znode.Rule
		ahead    string
		blockers []int64
		watchAll bool
	}{
		{rule: exclusive},
		{rule: exclusive, ahead: "MMM", blockers: []int64{2}},
		{rule: exclusive, ahead: "WRR", blockers: []int64{2}},
		{rule: shared, ahead: "RRR"},
		{rule: shared, ahead: "WRMRR", blockers: []int64{2}},
		{rule: znode.Permits{Limit: 1, Want: 1}, ahead: "PPP", blockers: []int64{2}},
		{rule: znode.Permits{Limit: 3, Want: 1}, ahead: "PP"},
		{rule: znode.Permits{Limit: 3, Want: 1}, ahead: "PPPP", blockers: []int64{1, 2, 3}},
		{rule: znode.Permits{Limit: 4, Want: 3}, ahead: "P"},
		{rule: znode.Permits{Limit: 4, Want: 3}, ahead: "PPP", blockers: []int64{1, 2}},
		{rule: znode.Permits{Limit: 5, Want: 1}, ahead: "PPPPPP", blockers: []int64{1, 2, 3, 4, 5}, watchAll: true},
		{rule: znode.Permits{Limit: 5, Want: 1}, ahead: "PPPPPPPPPP", blockers: []int64{5, 6, 7, 8, 9}},
	} {
		verdict := c.rule.Judge(lineOf(c.ahead))
		var blockers []int64
		for _, node := range verdict.Blockers {
			blockers = append(blockers, node.Sequence)
		}
		assert.Equal(t, c.blockers, blockers, "%+v behind %q", c.rule, c.ahead)
		assert.Equal(t, c.watchAll, verdict.WatchAll, "%+v behind %q", c.rule, c.ahead)
	}
}

func TestNoTurnComesWhileAllBlockersStay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 6).Draw(t, "limit")
		rule := rapid.SampledFrom([]znode.Rule{
			znode.Exclusion{Mode: znode.Exclusive}, znode.Exclusion{Mode: znode.Shared},
			znode.Permits{Limit: limit, Want: rapid.IntRange(1, limit).Draw(t, "want")},
		}).Draw(t, "rule")
		verdict := rule.Judge(drawLine(t, znode.Mutex, znode.Writer, znode.Reader))
		require.Equal(t, verdict.Turn(), rule.Judge(verdict.Blockers).Turn())
	})
}

func TestOnlyTheFirstLeasesWithinTheLimitHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line, limit := drawLine(t, znode.Lease), rapid.IntRange(1, 6).Draw(t, "limit")
		for i := range line {
			require.Equal(t, i < limit, znode.Permits{Limit: limit, Want: 1}.Judge(line[:i]).Turn())
		}
	})
}

func TestCheck(t *testing.T) {
	mutex, twinned, election := znode.Claim{Marker: znode.Mutex}, znode.Claim{Marker: znode.Mutex, Kazoo: true}, znode.Claim{Marker: znode.Latch}
	of := func(limit int) znode.Claim { return znode.Claim{Marker: znode.Lease, Limit: limit} }
	kazoo := []string{"0f8fad5bd9cb469fa16570867728950e__lock__"}
	for _, c := range []struct {
		claim  znode.Claim
		others []string
		want   error
	}{
		{mutex, znode.Claim{Marker: znode.Reader}.Prefixes(id), nil},
		{mutex, twinned.Prefixes(id), nil},
		{mutex, kazoo, znode.ErrIncompatible},
		{twinned, kazoo, nil},
		{mutex, election.Prefixes(id), znode.ErrIncompatible},
		{election, mutex.Prefixes(id), znode.ErrIncompatible},
		{election, election.Prefixes(id), nil},
		{of(2), slices.Concat(of(0).Prefixes(id), of(2).Prefixes(id), of(5).Prefixes(id)), nil},
		{of(5), slices.Concat(of(0).Prefixes(id), of(2).Prefixes(id), of(5).Prefixes(id)), znode.ErrLimitMismatch},
		{of(5), of(znode.MovingLimit).Prefixes(id), nil},
		{of(znode.MovingLimit), of(2).Prefixes(id), nil},
	} {
		var names []string
		for i, prefix := range c.others {
			names = append(names, fmt.Sprintf("%s%010d", prefix, i))
		}
		line, _ := znode.Contenders(names)
		assert.ErrorIs(t, c.claim.Check(line), c.want, "%+v beside %q", c.claim, names)
	}
}
