package zklockfake

import (
	"context"
	"errors"
	"net"

	"github.com/zklock/zklock"
)

var errUnreachable = errors.New("zklockfake: the fake is set to be unreachable")

// A link is the network between the fake and one client.
type link struct {
	cutOff, crashed bool
	lifetime        context.Context // of its present connections; nil if it has none
	end             context.CancelFunc
}

func (l *link) dropConnections() {
	if l.lifetime != nil {
		l.end()
		l.lifetime = nil
	}
}

func (f *Fake) dial(l *link) (net.Conn, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unreachable || l.cutOff || l.crashed {
		return nil, errUnreachable
	}
	if l.lifetime == nil {
		l.lifetime, l.end = context.WithCancel(context.Background())
	}
	return f.server.Dial(l.lifetime)
}

// SetReachable with false cuts every connection and refuses new ones. Time goes on as in a real outage:
// holders lose their locks within half a session timeout, and sessions expire after a whole one.
// After SetReachable(true) the clients reconnect by themselves, each when its back-off ends.
func (f *Fake) SetReachable(reachable bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unreachable = !reachable; f.unreachable {
		f.dialed.dropConnections()
		for _, l := range f.links {
			l.dropConnections()
		}
	}
}

// SetClientReachable is [Fake.SetReachable] for one client from [Fake.Client], as in a network
// partition: the others carry on, and get its locks once its session has expired. A client connects
// only while both settings allow it.
func (f *Fake) SetClientReachable(client *zklock.Client, reachable bool) {
	f.t.Helper()
	f.changeLink(client, func(l *link) { l.cutOff = !reachable })
}

// Crash ends a client from [Fake.Client] as the death of its process would. It releases nothing, so
// its locks and its places in line stay taken until its session expires, a session timeout later.
//
// The goroutines that use the client cannot be killed, so they see it closed. When Crash returns,
// its holds have ended. Crash may be called from any goroutine, a holder's too.
func (f *Fake) Crash(client *zklock.Client) {
	f.t.Helper()
	crashed := f.changeLink(client, func(l *link) { l.crashed = true })
	if crashed == nil {
		return
	}
	holds := f.holds.where(func(h *liveHold) bool { return h.link == crashed })
	// Close waits for the holders, of whom the caller may be one. The test's clean-up waits for Close.
	go func() { _ = client.Close() }()
	for _, hold := range holds {
		<-hold.ended
	}
}

// changeLink returns the client's link after the change. For an unknown client it fails the test and returns nil.
func (f *Fake) changeLink(client *zklock.Client, change func(*link)) *link {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	l := f.links[client]
	if l == nil {
		f.t.Errorf("zklockfake: the client is not from this fake's Client method")
		return nil
	}
	if change(l); l.cutOff || l.crashed {
		l.dropConnections()
	}
	return l
}
