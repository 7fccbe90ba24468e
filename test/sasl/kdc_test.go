package sasl

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/zklockkrb5"
	"github.com/zklock/zklock/zklocktest"
)

// A front is one test's own address for the KDC. It is silent on TCP, and passes
// datagrams on unless it is mute.
type front struct {
	addr     string
	mute     atomic.Bool
	answered atomic.Int32
}

func newFront(t *testing.T) *front {
	t.Helper()
	var tcp net.Listener
	var udp net.PacketConn
	testbed.Eventually(t, func() (err error) {
		tcp, err = net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		if udp, err = net.ListenPacket("udp", tcp.Addr().String()); err != nil {
			return errors.Join(err, tcp.Close())
		}
		return nil
	})
	f := &front{addr: tcp.Addr().String()}
	var serving sync.WaitGroup
	serving.Go(func() {
		for request := make([]byte, 64<<10); ; {
			n, from, err := udp.ReadFrom(request)
			if err != nil {
				return
			}
			if !f.mute.Load() {
				answer, err := askKDC(request[:n])
				if err != nil {
					t.Error(err)
				}
				f.answered.Add(1)
				_, _ = udp.WriteTo(answer, from) // the test may have ended
			}
		}
	})
	t.Cleanup(func() {
		assert.NoError(t, errors.Join(tcp.Close(), udp.Close()))
		serving.Wait()
	})
	return f
}

func askKDC(request []byte) ([]byte, error) {
	conn, err := net.Dial("tcp", kdc.Addr())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := conn.Write(wire.AppendFrame(nil, request)); err != nil {
		return nil, err
	}
	return wire.ReadFrame(conn, wire.MaxRequestBytes)
}

// requireOutageOfTheKDC requires that call ends with its deadline, and blames the KDC.
func requireOutageOfTheKDC(t *testing.T, call func(deadline time.Duration) error) {
	t.Helper()
	const deadline = 2 * time.Second
	err := testbed.Within(t, 2*deadline, func() error { return call(deadline) })
	require.ErrorIs(t, err, zklock.ErrUnavailable)
	require.NotErrorIs(t, err, zklock.ErrPermission)
	require.ErrorContains(t, err, "KDC")
}

func TestASilentKDCIsNamedByConnect(t *testing.T) {
	t.Parallel()
	silent := zklocktest.StartKDC(t)
	require.NoError(t, silent.Pause())
	shop := newKerberos(t, zklockkrb5.Config{Keytab: keytab(t, "shop"), Krb5Conf: silent.Krb5Conf()})
	requireOutageOfTheKDC(t, func(deadline time.Duration) error {
		_, err := zklock.Connect(testbed.Context(t, deadline), kerberos.ensemble.Servers(), zklock.WithSASL(shop))
		return err
	})

	// A caller who waits for an attempt to end learns which KDC it is.
	_, err := zklock.Connect(testbed.Context(t, 8*time.Second), kerberos.ensemble.Addr(0), zklock.WithSASL(shop))
	require.ErrorIs(t, err, zklock.ErrUnavailable)
	assert.ErrorContains(t, err, silent.Addr()+" over tcp: no answer")
}

func TestASilentKDCIsPassedOver(t *testing.T) {
	silent := newFront(t)
	silent.mute.Store(true)
	requireIdentity(t, kerberos.id("shop"), zklockkrb5.Config{Keytab: keytab(t, "shop"), Krb5Conf: confFor(t, silent.addr, kdc.Addr())})
}

func TestAValidTicketOutlastsTheKDC(t *testing.T) {
	f := newFront(t)
	c, link := kerberos.linked(t, withKerberos(t, zklockkrb5.Config{Keytab: keytab(t, "shop"), Krb5Conf: confFor(t, f.addr)}))
	hold := testbed.Lock(t, c.Mutex(testbed.NewPath()))
	f.mute.Store(true)
	reconnect(t, c, link)
	require.NoError(t, hold.Unlock())
}

func TestASilentKDCOnAReconnectIsAnOutageThatFreesTheLock(t *testing.T) {
	t.Parallel()
	f, principal := newFront(t), shortLived(t)
	keys := keytab(t, principal)
	link := newLink(t, kerberos.ensemble)
	c := testbed.Real(link.Addr(0)).Connect(t, zklock.WithSessionTimeout(shortSession),
		withKerberos(t, zklockkrb5.Config{Keytab: keys, Krb5Conf: confFor(t, f.addr)}))
	path := testbed.NewPath()
	hold := testbed.Lock(t, c.Mutex(path))
	rival := testbed.Start(t.Context(), t, kerberos.connect(t, withKerberos(t, zklockkrb5.Config{Keytab: keys})).Mutex(path).Lock)
	f.mute.Store(true)
	outliveTickets()

	var requests atomic.Int32
	link.Cut()
	link.Observe(func(zklocktest.Request) { requests.Add(1) })
	link.Heal()
	requireOutageOfTheKDC(t, func(deadline time.Duration) error {
		return testbed.Pass(testbed.Context(t, deadline), c.Mutex(testbed.NewPath()))
	})
	testbed.RequireLost(t, hold)
	rival.Pass()
	assert.Zero(t, requests.Load(), "it connected without a ticket")
	require.ErrorIs(t, hold.Unlock(), zklock.ErrLost)

	f.mute.Store(false)
	passes(t, c)
}
