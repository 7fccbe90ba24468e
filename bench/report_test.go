package main

import (
	"encoding/xml"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReportJudgesAgainstTheFastestPeer(t *testing.T) {
	measured := func(c contender, rate float64, p99 time.Duration) series {
		return series{Contender: c, Samples: []sample{{Rate: rate / 2, P99: p99}, {Rate: rate * 9, P99: p99}, {Rate: rate, P99: p99}}}
	}
	first := allRows[0]
	r := &results{Config: config{Servers: []int{1}}, Rows: []rowResult{{
		Row: first.name, Servers: 1, Workload: first.workload, row: first,
		Series: []series{
			measured(ours, 150_000, time.Millisecond), measured(zkLock, 500, time.Microsecond), measured(etcd, 1000, time.Second),
			measured(redSync, 5000, time.Second), measured(syncMutex, 1e7, 0), {Contender: kazoo, Failures: []string{"round 1: no\nreply"}},
		},
	}}}

	assert.Contains(t, r.report(), "| 150,000 | 1,000 (etcd) | 150× | 5,000 | 200× fastest peer: **missed** (150×); 20× redsync: met (30.0×) | 1.00 ms / 1.00 s: met |")
	assert.Contains(t, r.report(), "- kazoo in `1x50`, 1 server, round 1: no reply\n")
	require.NoError(t, r.ourFailures())
	require.NoError(t, xml.Unmarshal([]byte(r.chart()), new(struct{})))

	r.Rows[0].Series[0].Failures = []string{"round 2: exclusion violated"}
	require.Error(t, r.ourFailures())
}

func TestFlags(t *testing.T) {
	c, err := parseFlags([]string{"-rows", "2x2, ALL", "-contenders", "zk.lock", "-servers", "3"}, io.Discard)
	require.NoError(t, err)
	require.Len(t, c.rowsOn(3), 1, "zk.Lock has no All")
	assert.Equal(t, []contender{zkLock}, c.contendersOf(c.rowsOn(3)[0]))

	for want, args := range map[string][]string{
		`"5x11" is not one of 1x50, 5x10`: {"-rows", "5x11"},
		"choose rows with -rows":          {"5x10"},
		"must be positive":                {"-rounds", "0"},
		"takes part":                      {"-rows", "all", "-contenders", "etcd"},
	} {
		_, err := parseFlags(args, io.Discard)
		require.ErrorContains(t, err, want)
	}
}
