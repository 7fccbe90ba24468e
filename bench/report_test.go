package main

import (
	"encoding/xml"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// noisy returns a series whose median sample is typical.
func noisy(c contender, load float64, typical sample) series {
	slow, fast := typical, typical
	slow.Rate, fast.Rate = typical.Rate/2, typical.Rate*9
	return series{Contender: c, Load: load, Samples: []sample{slow, fast, typical}}
}

func TestLoopbackIsComparedWithTheBestPeer(t *testing.T) {
	r := new(results)
	result := r.open(oneServer, loopbackRows[0])
	result.Series = []series{
		noisy(ours, 0, sample{Rate: 150_000, P99: ms}), noisy(zkLock, 0, sample{Rate: 500}), noisy(etcd, 0, sample{Rate: 1000, P99: time.Second}),
		noisy(redSync, 0, sample{Rate: 5000}), noisy(syncMutex, 0, sample{Rate: 1e7}), {Contender: kazoo, Failures: []string{"no\nreply"}},
	}
	assert.Contains(t, r.report(), "| 150,000 | 1,000 (etcd) | 150× | 5,000 | 1.00 ms / 1.00 s |")
	assert.Contains(t, r.report(), "- kazoo in `1x50`, loopback-1: no reply\n")
	require.NoError(t, r.ourFailures())

	result.Series[0].Failures = []string{"exclusion violated"}
	require.Error(t, r.ourFailures())
}

func saleResults() *results {
	r := &results{Runs: []runRecord{{}}, Versions: map[string]string{}}
	r.open(threeZones, charted).Series = []series{
		noisy(zkLock, 0, sample{Rate: 100}), noisy(etcd, 0, sample{Rate: 90}),
		noisy(etcd, 2, sample{Rate: 125, Offered: 200, Calls: 1}), noisy(etcd, 20, sample{Rate: 3, Offered: 2000, Calls: 1}),
		noisy(ours, 20, sample{Rate: 500, Offered: 2000, Calls: 4, Unserved: 3, P99: 2 * time.Second}),
	}
	return r
}

func TestASaleIsComparedWithTheMostThatAPeerServesAtAnyLoad(t *testing.T) {
	r := saleResults()
	assert.Contains(t, r.report(), "| 2,000 (20×) | 500 | 25% | gave up | 125 (etcd) | 4.00× | etcd 3.00 |")
	require.NoError(t, xml.Unmarshal([]byte(r.chart()), new(struct{})))
	assert.NotContains(t, r.chart(), "NaN")
	assert.NotContains(t, r.chart(), "%!")
}

func TestMergingReplacesOnlyWhatWasMeasuredAgain(t *testing.T) {
	dir := t.TempDir()
	_, err := readResults(dir)
	require.ErrorContains(t, err, "no results to merge into")

	require.NoError(t, saleResults().write(dir))
	r, err := readResults(dir)
	require.NoError(t, err)
	r.open(threeZones, charted).put(noisy(ours, 20, sample{Rate: 250, Offered: 2000, Calls: 1, P99: ms}))
	assert.Contains(t, r.report(), "| 250 | 100% | 1.00 ms | 125 (etcd) | 2.00× |")
	assert.NotContains(t, r.report(), "4.00×")

	changed := charted
	changed.workload.Hold *= 2
	assert.Empty(t, r.open(threeZones, changed).Series, "figures of another workload")
}

func TestFlags(t *testing.T) {
	c, err := parseFlags([]string{"-rows", "2x2, Read-Write", "-contenders", "zk.lock", "-loads", "4x, 0.5"}, io.Discard)
	require.NoError(t, err)
	require.Len(t, c.rowsOn(threeServers), 1, "zk.Lock has no read lock")
	assert.Equal(t, []contender{zkLock}, c.contendersOf(c.rowsOn(threeServers)[0]))
	assert.False(t, c.hasWork(threeZones))
	assert.Equal(t, []float64{4, 0.5}, c.Loads)

	for want, args := range map[string][]string{
		`"5x11" is not one of sale`: {"-rows", "5x11"},
		"choose rows with -rows":    {"5x10"},
		"must be positive":          {"-rounds", "0"},
		`"NaN" is not a multiple`:   {"-loads", "4,NaN"},
		"takes part":                {"-rows", "sale", "-profiles", "loopback-1"},
	} {
		_, err := parseFlags(args, io.Discard)
		require.ErrorContains(t, err, want)
	}
}
