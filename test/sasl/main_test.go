package sasl

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/digestmd5"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/test/internal/memdns"
	"github.com/zklock/zklock/zklockkrb5"
	"github.com/zklock/zklock/zklocktest"
)

const (
	// The servers' realm trusts this one.
	otherRealm = "OTHER.TEST"
	secret     = "open-sesame"
)

// The servers read their JAAS file as UTF-8.
var passwords = map[string]string{
	"shop": secret, "billing": secret + "-2",
	"rené": "pässwörd", "商店": "密码", "zoë": "€uro", `a "b", c=\d`: ` "\:, `,
}

// A mechanism is one way to authenticate, with three servers that demand it.
type mechanism struct {
	name     string
	ensemble *zklocktest.Ensemble
	// offer configures other servers for it.
	offer func() zklocktest.Option
	// as logs in as "shop" or "billing", and id is what an ACL calls them.
	as func(t *testing.T, user string) zklock.Option
	id func(user string) string
	// right authenticates as "shop". wrong gets as far as the server, which refuses it.
	right, wrong func(t *testing.T) zklock.SASLMechanism
	whyWrong     string
	// jaas is Curator's login as "shop".
	jaas func(t *testing.T) string
}

var (
	kdc *zklocktest.KDC

	digest = &mechanism{
		name:     "DIGEST-MD5",
		offer:    func() zklocktest.Option { return zklocktest.WithSASLDigest("shop", secret) },
		as:       func(_ *testing.T, user string) zklock.Option { return zklock.WithSASLDigest(user, passwords[user]) },
		id:       func(user string) string { return user },
		right:    func(*testing.T) zklock.SASLMechanism { return shopWith(secret) },
		wrong:    func(*testing.T) zklock.SASLMechanism { return shopWith(secret + "-wrong") },
		whyWrong: "the user or the password is wrong",
		jaas: func(*testing.T) string {
			return fmt.Sprintf(`org.apache.zookeeper.server.auth.DigestLoginModule required username="shop" password=%q`, secret)
		},
	}
	kerberos = &mechanism{
		name:  "Kerberos",
		offer: func() zklocktest.Option { return zklocktest.WithKerberos(kdc) },
		as: func(t *testing.T, user string) zklock.Option {
			return withKerberos(t, zklockkrb5.Config{Keytab: keytab(t, user), Service: zklocktest.ServicePrincipal})
		},
		id: func(user string) string { return user + "@" + zklocktest.Realm },
		right: func(t *testing.T) zklock.SASLMechanism {
			return newKerberos(t, zklockkrb5.Config{Keytab: keytab(t, "shop")})
		},
		wrong: func(t *testing.T) zklock.SASLMechanism {
			keytab(t, "another/service")
			return newKerberos(t, zklockkrb5.Config{Keytab: keytab(t, "shop"), Service: "another/service"})
		},
		whyWrong: "is for another/service@" + zklocktest.Realm,
		jaas: func(t *testing.T) string {
			return fmt.Sprintf(`com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true keyTab=%q principal="shop"`, keytab(t, "shop"))
		},
	}
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(suite{m}) }

// suite runs the tests between starting and stopping what they share.
type suite struct{ *testing.M }

func (s suite) Run() int {
	if servers := os.Getenv(childServers); servers != "" {
		tryBothMechanisms(servers)
		return 0
	}
	// The parallel tests mostly wait for tickets and sessions to expire, whatever the cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Print(err)
		return 1
	}
	if flag.Parse(); testing.Short() {
		return 0
	}
	code, err := s.runWithServers()
	if err != nil {
		log.Print(err)
		return 1
	}
	return code
}

func (s suite) runWithServers() (code int, err error) {
	finish := func(stop func() error) { err = errors.Join(err, stop()) }
	net.DefaultResolver = memdns.Resolver(answer)
	if kdc, err = zklocktest.LaunchKDC(context.Background(), otherRealm); err != nil {
		return 0, err
	}
	defer finish(kdc.Close)
	// The machine's own krb5.conf and tickets may be those of a real realm.
	if err := errors.Join(os.Setenv("KRB5_CONFIG", kdc.Krb5Conf()), os.Setenv("KRB5CCNAME", os.DevNull), os.Unsetenv("KRB5_CLIENT_KTNAME")); err != nil {
		return 0, err
	}
	var users []zklocktest.Option
	for user, password := range passwords {
		users = append(users, zklocktest.WithSASLDigest(user, password))
	}
	for m, opts := range map[*mechanism][]zklocktest.Option{digest: users, kerberos: {kerberos.offer()}} {
		if m.ensemble, err = zklocktest.Launch(context.Background(), append(opts, zklocktest.WithServers(3), zklocktest.WithTLS())...); err != nil {
			return 0, err
		}
		defer finish(m.ensemble.Close)
	}
	return s.M.Run(), nil
}

// eachMechanism runs a subtest for both, side by side, and waits for them.
func eachMechanism(t *testing.T, test func(*testing.T, *mechanism)) {
	both := []*mechanism{digest, kerberos}
	testbed.Together(t, len(both), func(i int) error {
		t.Run(both[i].name, func(t *testing.T) { test(t, both[i]) })
		return nil
	})
}

func (m *mechanism) connect(t *testing.T, opts ...zklock.Option) *zklock.Client {
	t.Helper()
	return testbed.Real(m.ensemble.Servers()).Connect(t, opts...)
}

// linked returns a client, and the link that carries its traffic alone.
func (m *mechanism) linked(t *testing.T, opts ...zklock.Option) (*zklock.Client, *zklocktest.Link) {
	t.Helper()
	link := newLink(t, m.ensemble)
	return testbed.Real(link.Servers()).Connect(t, opts...), link
}

func newLink(t *testing.T, e *zklocktest.Ensemble) *zklocktest.Link {
	t.Helper()
	link, err := e.NewLink()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, link.Close()) })
	return link
}

// passes requires that c can lock a path that is closed to those without credentials.
func passes(t *testing.T, c *zklock.Client) {
	t.Helper()
	require.NoError(t, testbed.Pass(testbed.Context(t, testbed.Patience), c.Mutex(testbed.NewPath())))
}

// startFunc is a SASL mechanism.
type startFunc func(ctx context.Context, host string) (zklock.SASLExchange, error)

func (f startFunc) Start(ctx context.Context, host string) (zklock.SASLExchange, error) {
	return f(ctx, host)
}

func shopWith(password string) zklock.SASLMechanism {
	return startFunc(func(context.Context, string) (zklock.SASLExchange, error) {
		return digestmd5.New("shop", password), nil
	})
}

func keytab(t *testing.T, principal string) string {
	t.Helper()
	path, err := kdc.Keytab(principal)
	require.NoError(t, err)
	return path
}

func newKerberos(t *testing.T, config zklockkrb5.Config) zklock.SASLMechanism {
	t.Helper()
	m, err := zklockkrb5.New(config)
	require.NoError(t, err)
	return m
}

func withKerberos(t *testing.T, config zklockkrb5.Config) zklock.Option {
	t.Helper()
	return zklock.WithSASL(newKerberos(t, config))
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	file, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	_, err = file.WriteString(content)
	require.NoError(t, errors.Join(err, file.Close()))
	return file.Name()
}
