package fault

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

const (
	// shortTimeout is for a session that is to expire. It is less than the 10 s
	// for which a server that has lost its peers goes on answering.
	shortTimeout = 6 * time.Second
	// longTimeout is for a session that is to survive.
	longTimeout = 2 * time.Minute
	// promptly bounds a call that must not wait for the network. It is far below
	// any timeout that could end such a wait.
	promptly = 300 * time.Millisecond
)

// A party is a client and what has become of its connection.
type party struct {
	*zklock.Client
	session     atomic.Int64 // the one that connected last
	disconnects atomic.Int64
	expiries    atomic.Int64
}

func connect(t *testing.T, servers string, timeout time.Duration, opts ...zklock.Option) *party {
	t.Helper()
	p := new(party)
	p.Client = testbed.Real(servers).Connect(t,
		append(opts, zklock.WithSessionTimeout(timeout), zklock.WithObserver(zklock.Observer{Connection: p.note}))...)
	testbed.Await(t, "news of the session", func() bool { return p.session.Load() != 0 })
	return p
}

func (p *party) note(event zklock.ConnectionEvent) {
	switch event.State {
	case zklock.StateConnected, zklock.StateReconnected:
		p.session.Store(event.SessionID)
	case zklock.StateDisconnected:
		p.disconnects.Add(1)
	case zklock.StateExpired:
		p.expiries.Add(1)
	}
}

// ping returns once p is connected and all that it has sent has taken effect.
func (p *party) ping(t *testing.T) {
	t.Helper()
	require.NoError(t, p.Ping(testbed.Context(t, testbed.Patience)))
}

func (p *party) awaitDisconnect(t *testing.T) {
	t.Helper()
	testbed.Await(t, "the client to see the cut", func() bool { return p.disconnects.Load() > 0 })
}

// awaitOutage returns once p finds its servers out of reach.
func (p *party) awaitOutage(t *testing.T) {
	t.Helper()
	testbed.Await(t, "the client to see the outage", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		return errors.Is(p.Ping(ctx), zklock.ErrUnavailable)
	})
}
