// Package testbed is the harness that zklock's tests share: the table of lock types, ways to wait, a
// view of the znodes past the library, and clients behind a [proxy.Proxy]. All of it works on a real
// server, and on the fake inside or outside a [testing/synctest] bubble.
package testbed

import (
	"fmt"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed/proxy"
)

// A Server says how to reach a ZooKeeper, real or not.
type Server struct {
	Address string // a connect string
	Dial    proxy.DialFunc

	direct bool // clients dial by themselves, since a dialer would also turn off their look-ups
}

// Real returns the servers of a connect string.
func Real(address string) Server {
	return Server{Address: address, Dial: new(net.Dialer).DialContext, direct: true}
}

// InMemory returns the server behind a dialer that ignores addresses, such as the fake's.
func InMemory(dial proxy.DialFunc) Server {
	return Server{Address: "127.0.0.1:2181", Dial: dial} // never dialed, and numeric so that nothing is looked up
}

// Connect returns a client that is closed when the test ends.
func (s Server) Connect(t testing.TB, opts ...zklock.Option) *zklock.Client {
	t.Helper()
	if !s.direct {
		opts = slices.Concat([]zklock.Option{zklock.WithDialer(s.Dial)}, opts)
	}
	client, err := zklock.Connect(Context(t, Patience), s.Address, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

// Proxy returns a proxy in front of s, which is closed when the test ends, and s as seen through it.
func (s Server) Proxy(t testing.TB) (*proxy.Proxy, Server) {
	p := proxy.New(s.Dial)
	t.Cleanup(p.Close)
	return p, Server{Address: s.Address, Dial: p.Dial}
}

// Proxied returns a client and the proxy that carries its traffic alone.
func (s Server) Proxied(t testing.TB, opts ...zklock.Option) (*zklock.Client, *proxy.Proxy) {
	t.Helper()
	p, through := s.Proxy(t)
	return through.Connect(t, opts...), p
}

var paths atomic.Int64

// NewPath returns a path directly below the root that no other test uses, even in another process.
// It is not the start of another such path either.
func NewPath() string { return fmt.Sprintf("/%d-%d-test", os.Getpid(), paths.Add(1)) }
