// Package proxy stands between ZooKeeper clients and servers, and carries their traffic a message at
// a time, so that a test can count, delay, change or lose any step.
//
// It imports only the standard library and package wire. Behind [Proxy.Dial] it opens no socket of
// its own, so it also runs inside a [testing/synctest] bubble.
package proxy

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// ErrCut is from [Proxy.Dial] while the proxy is cut.
var ErrCut = errors.New("the link is cut")

// A DialFunc opens a connection, as [net.Dialer.DialContext] does.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// A Direction is one way of the traffic, or both.
type Direction uint8

// The directions.
const (
	ToServer Direction = 1 << iota
	ToClient
	BothWays = ToServer | ToClient
)

// Counts are totals of what has entered a proxy, whether or not it was delivered.
type Counts struct {
	Connections   int
	Requests      int // without handshakes and pings
	Heartbeats    int // those of Requests for which Message.Heartbeat is true
	Notifications int // watches that fired
	BytesToServer int
	BytesToClient int
}

// A Proxy carries connections. Give each client its own, and a fault hits that client alone.
// It is safe for concurrent use.
type Proxy struct {
	upstream   DialFunc
	goroutines sync.WaitGroup

	mu       sync.Mutex
	conns    context.Context // the parent of the present connections
	drop     context.CancelFunc
	cut      bool
	closed   bool
	stalled  Direction
	healed   chan struct{} // closed and replaced by Heal
	latency  time.Duration
	hook     func(*Message)
	counts   Counts
	sessions map[int64]session
}

// New returns a healthy proxy that reaches servers through upstream, or over TCP if that is nil.
// The caller must Close it.
func New(upstream DialFunc) *Proxy {
	if upstream == nil {
		upstream = new(net.Dialer).DialContext
	}
	p := &Proxy{upstream: upstream, healed: make(chan struct{}), sessions: map[int64]session{}}
	p.conns, p.drop = context.WithCancel(context.Background())
	return p
}

// Dial connects to address through the proxy. It suits zklock.WithDialer.
func (p *Proxy) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	client, near := net.Pipe()
	if err := p.carry(ctx, near, network, address); err != nil {
		return nil, err
	}
	return client, nil
}

// Serve carries each connection that listener accepts to address, in the background, for clients that
// take no dialer. The caller must close listener before the proxy.
func (p *Proxy) Serve(listener net.Listener, address string) {
	p.goroutines.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			p.goroutines.Go(func() {
				if p.carry(context.Background(), near, "tcp", address) != nil {
					p.pass(p.present(), ToClient) // a stall hides a refusal too
					_ = near.Close()
				}
			})
		}
	})
}

func (p *Proxy) present() context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.conns
}

// Close cuts the proxy for good, and waits for its goroutines. It may be called more than once.
func (p *Proxy) Close() {
	p.locked(func() {
		p.closed = true
		p.drop()
	})
	p.goroutines.Wait()
}

func (p *Proxy) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *Proxy) dropLocked() {
	p.drop()
	if !p.closed {
		p.conns, p.drop = context.WithCancel(context.Background())
	}
}

// Drop closes the present connections, and lets new ones through.
func (p *Proxy) Drop() { p.locked(p.dropLocked) }

// Cut closes the present connections, and refuses new ones until Heal.
func (p *Proxy) Cut() {
	p.locked(func() {
		p.cut = true
		p.dropLocked()
	})
}

// Stall silently holds up traffic and hang-ups, on new connections too. Like TCP it loses nothing.
// A stall adds to the one in force.
func (p *Proxy) Stall(d Direction) { p.locked(func() { p.stalled |= d }) }

// Resume ends the stall of d, and delivers what it held up.
func (p *Proxy) Resume(d Direction) {
	p.locked(func() {
		p.stalled &^= d
		close(p.healed)
		p.healed = make(chan struct{})
	})
}

// Heal ends a cut and all stalls.
func (p *Proxy) Heal() {
	p.locked(func() { p.cut = false })
	p.Resume(BothWays)
}

// SetLatency delays what is sent from now on by oneWay in each direction. Messages travel side by
// side, as on a network, whereas a hook that sleeps delays them one after another.
func (p *Proxy) SetLatency(oneWay time.Duration) { p.locked(func() { p.latency = oneWay }) }

// Intercept has hook called with each message just before its delivery, in place of any earlier hook,
// and nil stops that. The hook may change the message or cut its connection. While it waits, which it
// must not do past the end of the message's context, the messages behind wait too. It is called
// concurrently for different connections and directions.
func (p *Proxy) Intercept(hook func(*Message)) { p.locked(func() { p.hook = hook }) }

// HoldBack keeps the next message that match approves of, and those behind it, until release is called.
// It takes the place of any hook. match is called for one message at a time, so it may count them.
func (p *Proxy) HoldBack(match func(*Message) bool) (held <-chan struct{}, release func()) {
	var mu sync.Mutex
	armed := true
	first := func(m *Message) bool {
		mu.Lock()
		defer mu.Unlock()
		if !armed || !match(m) {
			return false
		}
		armed = false
		return true
	}
	holding, released := make(chan struct{}), make(chan struct{})
	p.Intercept(func(m *Message) {
		if first(m) {
			close(holding)
			select {
			case <-released:
			case <-m.Context().Done():
			}
		}
	})
	return holding, sync.OnceFunc(func() { close(released) })
}

// Counts returns the totals so far.
func (p *Proxy) Counts() Counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts
}
