package connect

import (
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed/proxy"
)

// A relay makes the server appear at a chosen loopback address. The addresses of one name all have
// the same port, so tests of DNS need to choose them.
type relay struct {
	netip.AddrPort
	stop func() // closes the listener and every connection
}

// newRelay listens on 127.0.0.host, on any port if port is 0.
func newRelay(t *testing.T, host byte, port uint16) relay {
	t.Helper()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback(host), port)))
	require.NoError(t, err)
	carrier := proxy.New(nil)
	carrier.Serve(listener, address)
	stop := func() {
		_ = listener.Close()
		carrier.Close()
	}
	t.Cleanup(stop)
	return relay{netip.MustParseAddrPort(listener.Addr().String()), stop}
}

func loopback(host byte) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, host}) }

// deadAddresses returns an address that accepts connections and never answers, and one that refuses
// them. The second is the near end of a connection to the first, so nobody else can listen there.
func deadAddresses(t *testing.T) (silent, refusing string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	near, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = near.Close() })
	return listener.Addr().String(), near.LocalAddr().String()
}
