package connect

import (
	"context"
	"flag"
	"log"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock/test/internal/memdns"
	"github.com/zklock/zklock/zklocktest"
)

var (
	// server is shared by the tests. It has a port for mutual TLS beside its plain one.
	server *zklocktest.Ensemble
	// address is the plain port.
	address string
)

func TestMain(m *testing.M) {
	flag.Parse()
	if !testing.Short() {
		var err error
		if server, err = zklocktest.Launch(context.Background(), zklocktest.WithMutualTLS()); err != nil {
			log.Fatal(err)
		}
		address = server.Servers()
	}
	net.DefaultResolver = memdns.Resolver(dns.answer)
	goleak.VerifyTestMain(suite{m})
}

// suite closes the server before the check for leaks.
type suite struct{ *testing.M }

func (s suite) Run() int {
	code := s.M.Run()
	if server != nil {
		if err := server.Close(); err != nil {
			log.Print(err)
			return 1
		}
	}
	return code
}

func newLink(t *testing.T) *zklocktest.Link {
	t.Helper()
	link, err := server.NewLink()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, link.Close()) })
	return link
}
