package connect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

func trustingNobody() *tls.Config {
	return &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
}

// secureAt returns the TLS port under another name than the one in its certificate.
func secureAt(host string) string { return strings.Replace(server.TLS().Servers, "localhost", host, 1) }

// requireRefusal requires that Connect fails for the reason. Each try has twice the time of the last,
// because a busy server may not get as far as refusing.
func requireRefusal(t *testing.T, reason, servers string, opts ...zklock.Option) {
	t.Helper()
	limit := 250 * time.Millisecond
	testbed.Eventually(t, func() error {
		limit *= 2
		client, err := zklock.Connect(testbed.Context(t, limit), servers, opts...)
		if err == nil {
			require.NoError(t, client.Close())
		}
		require.Error(t, err, "connected to %s", servers)
		if !errors.Is(err, zklock.ErrUnavailable) || !regexp.MustCompile(reason).MatchString(err.Error()) {
			return fmt.Errorf("want ErrUnavailable with %q, got %w", reason, err)
		}
		return nil
	})
}

func TestTLS(t *testing.T) {
	needServer(t)
	ensemble := zklocktest.Start(t, zklocktest.WithTLS())
	secure := ensemble.TLS()
	anonymous := secure.Config.Clone()
	anonymous.Certificates = nil
	events, observer := observeConnection()
	client := connect(t, secure.Servers, zklock.WithTLS(anonymous), observer)
	path := testbed.NewPath()
	require.NoError(t, testbed.Lock(t, client.Mutex(path)).Unlock())

	require.NoError(t, ensemble.Restart(0))
	events.until(t, zklock.StateReconnected)
	require.NoError(t, testbed.Lock(t, client.Mutex(path)).Unlock())

	// This identity comes from an authority that the shared server does not know.
	stranger := server.TLS().Config.Clone()
	stranger.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &secure.Config.Certificates[0], nil
	}
	requireRefusal(t, "certificate", server.TLS().Servers, zklock.WithTLS(stranger))
}

func TestMutualTLS(t *testing.T) {
	needServer(t)
	secure, plain := connect(t, server.TLS().Servers, zklock.WithTLS(server.TLS().Config), as("shop")), connect(t, address, as("shop"))
	testbed.Each(t, testbed.LockTypes, func(t *testing.T, l testbed.LockType) {
		path := testbed.NewPath()
		held := testbed.Lock(t, l.New(secure, path))
		_, err := l.Rival(plain, path).TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		require.NoError(t, held.Unlock())
	})
	assert.Empty(t, server.TLS().Config.ServerName, "the caller's configuration was changed")
}

func TestMutualTLSWithoutAClientCertificate(t *testing.T) {
	needServer(t)
	anonymous := server.TLS().Config.Clone()
	anonymous.Certificates = nil
	requireRefusal(t, "certificate", server.TLS().Servers, zklock.WithTLS(anonymous))
}

func TestCertificateIsCheckedAgainstTheHostsName(t *testing.T) {
	needServer(t)
	dns.set("impostor.test", loopback(1))
	for _, host := range []string{"impostor.test", "127.0.0.1"} {
		err := connectError(t, testbed.Patience, secureAt(host), zklock.WithTLS(server.TLS().Config))
		var wrongName x509.HostnameError
		require.ErrorAs(t, err, &wrongName)
		assert.Equal(t, host, wrongName.Host)

		named := server.TLS().Config.Clone()
		named.ServerName = "localhost"
		require.NoError(t, connect(t, secureAt(host), zklock.WithTLS(named)).Ping(t.Context()))
	}
}

func TestUntrustedCertificateFailsAtOnce(t *testing.T) {
	needServer(t)
	for _, config := range []*tls.Config{trustingNobody(), nil} {
		err := connectError(t, testbed.Patience, server.TLS().Servers, zklock.WithTLS(config))
		require.ErrorIs(t, err, zklock.ErrUnavailable)
		require.ErrorAs(t, err, new(x509.UnknownAuthorityError))
		require.NotErrorIs(t, err, context.DeadlineExceeded)
	}
}

func TestTLSAndPlainPortsMixedUp(t *testing.T) {
	needServer(t)
	requireRefusal(t, "TLS handshake", address, zklock.WithTLS(server.TLS().Config))
	requireRefusal(t, "closed the connection", secureAt("127.0.0.1"))
}
