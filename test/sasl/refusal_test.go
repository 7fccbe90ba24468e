package sasl

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklockkrb5"
	"github.com/zklock/zklock/zklocktest"
)

// requireRefusal requires that Connect fails with ErrPermission and the cause, without
// trying again, and that no password is in the error or the log.
func requireRefusal(t *testing.T, e *zklocktest.Ensemble, cause string, opts ...zklock.Option) {
	t.Helper()
	link := newLink(t, e)
	// One connection carries at most two of either kind before it is refused.
	var steps, requests atomic.Int32
	link.Observe(func(r zklocktest.Request) {
		if r.Has(zklocktest.OpAuth) {
			steps.Add(1)
		} else {
			requests.Add(1)
		}
	})
	var logged bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))

	ctx := testbed.Context(t, testbed.Patience)
	_, err := zklock.Connect(ctx, link.Servers(), append(opts, zklock.WithLogger(logger))...)
	require.ErrorIs(t, err, zklock.ErrPermission)
	require.NotErrorIs(t, err, zklock.ErrUnavailable)
	require.ErrorContains(t, err, cause)
	require.NoError(t, ctx.Err(), "it waited for the deadline")
	assert.LessOrEqual(t, max(steps.Load(), requests.Load()), int32(2), "it tried again")
	assert.NotContains(t, err.Error()+logged.String(), secret)
}

func TestAServerThatDemandsSASLRefuses(t *testing.T) {
	eachMechanism(t, func(t *testing.T, m *mechanism) {
		requireRefusal(t, m.ensemble, "requires authentication, such as SASL")
		requireRefusal(t, m.ensemble, m.whyWrong, zklock.WithSASL(m.wrong(t)))
	})
	// Before 3.9.3 a server lets an unknown user in with the last user's password.
	requireRefusal(t, digest.ensemble, digest.whyWrong, zklock.WithSASLDigest("nobody", secret+"-unused"))
	requireRefusal(t, digest.ensemble, "may want DIGEST-MD5", kerberos.as(t, "shop"))
	requireRefusal(t, kerberos.ensemble, "may want Kerberos", digest.as(t, "shop"))
}

func TestTheStockWayToDemandSASL(t *testing.T) {
	t.Parallel()
	e := zklocktest.Start(t, digest.offer(), zklocktest.WithConfig("sessionRequireClientSASLAuth", "true"))
	requireRefusal(t, e, "SASL")
	requireRefusal(t, e, "SASL", zklock.WithDigestAuth("shop", secret))
	passes(t, testbed.Real(e.Servers()).Connect(t, digest.as(t, "shop")))
}

func TestWhereSASLIsOptionalWrongCredentialsAreStillRefused(t *testing.T) {
	t.Parallel()
	eachMechanism(t, func(t *testing.T, m *mechanism) {
		e := zklocktest.Start(t, m.offer(), zklocktest.WithOptionalSASL())
		requireRefusal(t, e, m.whyWrong, zklock.WithSASL(m.wrong(t)))

		server, path := testbed.Real(e.Servers()), testbed.NewPath()
		hold := testbed.Lock(t, server.Connect(t, m.as(t, "shop")).Mutex(path))
		anonymous := server.Connect(t)
		passes(t, anonymous)
		require.ErrorIs(t, testbed.Pass(t.Context(), anonymous.Mutex(path)), zklock.ErrPermission)
		require.NoError(t, hold.Unlock())
	})
}

// Such a server answers a failed exchange with success, and no proof.
func TestAServerThatAdmitsFailedClientsIsRefused(t *testing.T) {
	t.Parallel()
	eachMechanism(t, func(t *testing.T, m *mechanism) {
		e := zklocktest.Start(t, m.offer(), zklocktest.WithOptionalSASL(), zklocktest.WithConfig("allowSaslFailedClients", "true"))
		requireRefusal(t, e, "did not prove", zklock.WithSASL(m.wrong(t)))
	})
}

func TestAServerWithoutSASLIsRefused(t *testing.T) {
	t.Parallel()
	e := zklocktest.Start(t)
	requireRefusal(t, e, "does not offer DIGEST-MD5", digest.as(t, "shop"))
	requireRefusal(t, e, "no Kerberos in its JAAS", kerberos.as(t, "shop"))
}

func TestTheKDCsRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		change  []string // to the principal, once it has its keytab
		service string
		cause   string
	}{
		"deleted":   {change: []string{"delprinc", "-force"}, cause: "C_PRINCIPAL_UNKNOWN"},
		"disabled":  {change: []string{"modprinc", "-allow_tix"}, cause: "CLIENT_REVOKED"},
		"expired":   {change: []string{"modprinc", "-expire", "2001-01-01"}, cause: "NAME_EXP"},
		"rekeyed":   {change: []string{"cpw", "-randkey"}, cause: "PREAUTH_FAILED"},
		"unknown":   {service: "zk", cause: "zk/127.0.0.1@" + zklocktest.Realm},
		"untrusted": {service: "zookeeper@FAR.TEST", cause: "zookeeper/127.0.0.1@FAR.TEST"},
	} {
		t.Run(name, func(t *testing.T) {
			principal := newPrincipal()
			path := keytab(t, principal)
			if c.change != nil {
				require.NoError(t, kdc.Admin(append(c.change, principal)...))
			}
			requireRefusal(t, kerberos.ensemble, c.cause, withKerberos(t, zklockkrb5.Config{Keytab: path, Service: c.service}))
		})
	}
}

// Without pre-authentication the KDC answers anyone, and only we can tell.
func TestAStaleKeytabIsRefusedWithoutPreauthentication(t *testing.T) {
	principal := newPrincipal()
	stale := keytab(t, principal)
	require.NoError(t, kdc.Admin("modprinc", "-requires_preauth", principal))
	require.NoError(t, kdc.Admin("cpw", "-randkey", principal))
	requireRefusal(t, kerberos.ensemble, "out of date", withKerberos(t, zklockkrb5.Config{Keytab: stale}))
}

func TestBadDigestCredentialsAreNamed(t *testing.T) {
	for _, c := range []struct{ user, password, cause string }{
		{"", secret, "empty"}, {"shop", "", "empty"}, {"shop", secret + "\xe4", "UTF-8"}, {strings.Repeat("u", 2000), secret, "limit"},
	} {
		_, err := zklock.Connect(t.Context(), digest.ensemble.Servers(), zklock.WithSASLDigest(c.user, c.password))
		require.ErrorContains(t, err, c.cause)
		assert.NotContains(t, err.Error(), secret)
	}
}

// Strict FIPS mode can be set only as a process starts, and makes MD5 and SHA-1 panic.
func TestStrictFIPSModeIsAnErrorAndNoPanic(t *testing.T) {
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), "GODEBUG=fips140=only", childServers+"="+digest.ensemble.Servers())
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, 2, strings.Count(string(output), "fips140=only forbids"), "%s", output)
}

// childServers makes the test binary run tryBothMechanisms instead of the tests.
const childServers = "SASL_TEST_CHILD_SERVERS"

func tryBothMechanisms(servers string) {
	fmt.Println(zklock.Connect(context.Background(), servers, zklock.WithSASLDigest("shop", secret)))
	fmt.Println(zklockkrb5.New(zklockkrb5.Config{}))
}
