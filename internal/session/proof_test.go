package session

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDeadline(t *testing.T) {
	const timeout = 16 * time.Second // so pings are at most 4.16 s apart
	handshake := time.Now()
	at := func(seconds int) time.Time { return handshake.Add(time.Duration(seconds) * time.Second) }
	var everySecond [][2]int
	for i := range 20 {
		everySecond = append(everySecond, [2]int{i, i})
	}
	for name, c := range map[string]struct {
		exchanges         [][2]int // sent, answered
		hops, write, want int
	}{
		"just connected: half the timeout after the write":    {nil, 1, 1, 9},
		"steady beats: half the timeout after the write":      {everySecond, 1, 20, 28},
		"steady beats behind an observer master":              {everySecond, 2, 20, 22},
		"one write after a silence counts from the handshake": {nil, 1, 10, 14},
		"an old exchange with none behind a ping after it":    {[][2]int{{3, 3}}, 1, 10, 14},
		"two exchanges with no ping sure to lie between":      {[][2]int{{3, 3}, {7, 7}}, 1, 10, 14},
		"an exchange counts from when it was sent":            {[][2]int{{1, 3}, {8, 8}}, 1, 10, 15},
		"the write left before the ping's answer was sure to": {[][2]int{{3, 3}, {8, 11}}, 1, 10, 14},
	} {
		p := newProof(handshake, timeout, c.hops)
		for _, e := range c.exchanges {
			p.note(exchange{at(e[0]), at(e[1])})
		}
		assert.Equal(t, at(c.want), p.deadline(exchange{at(c.write), at(c.write + 1)}), name)
	}
}

func TestABusyConnectionKeepsABoundedProofAndAFullLease(t *testing.T) {
	const timeout = 4 * time.Second
	now := time.Now()
	p := newProof(now, timeout, 1)
	for range 100_000 {
		now = now.Add(time.Millisecond)
		p.note(exchange{now, now})
	}
	assert.LessOrEqual(t, len(p.recent), keptExchanges)
	assert.Equal(t, now.Add(timeout/2), p.deadline(exchange{now, now}))
}
