package sasl

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklockkrb5"
)

const ticketLife = 6 * time.Second

// shortLived returns a new principal, none of whose tickets lasts over ticketLife.
func shortLived(t *testing.T) string {
	t.Helper()
	principal := newPrincipal()
	require.NoError(t, kdc.Admin("addprinc", "-randkey", "-maxlife", ticketLife.String(), principal))
	return principal
}

// outliveTickets returns when the short-lived tickets issued so far have expired.
// Nothing but the clock marks that.
func outliveTickets() { time.Sleep(ticketLife + time.Second) }

func TestAKeytabCarriesALockAcrossExpiryAndANewKey(t *testing.T) {
	t.Parallel()
	f, principal := newFront(t), shortLived(t)
	keys := keytab(t, principal)
	c, link := kerberos.linked(t, withKerberos(t, zklockkrb5.Config{Keytab: keys, Krb5Conf: confFor(t, f.addr)}))
	hold := testbed.Lock(t, c.Mutex(testbed.NewPath()))
	require.NoError(t, kdc.Admin("ktadd", "-k", keys, principal)) // after the old key, as is usual
	outliveTickets()

	before := f.answered.Load()
	reconnect(t, c, link)
	assert.Greater(t, f.answered.Load(), before, "it used an expired ticket")
	require.NoError(t, hold.Unlock())
}

func TestACachesTicketIsRenewed(t *testing.T) {
	t.Parallel()
	path := cache(t, shortLived(t))
	c, link := kerberos.linked(t, withKerberos(t, zklockkrb5.Config{Cache: path}))
	hold := testbed.Lock(t, c.Mutex(testbed.NewPath()))
	outliveTickets()
	outliveTickets() // and the renewed one as well

	_, err := zklockkrb5.New(zklockkrb5.Config{Cache: path})
	require.ErrorContains(t, err, "expired")
	reconnect(t, c, link)
	require.NoError(t, hold.Unlock())
}

func TestATicketThatCannotBeRenewedIsRefusedUntilKinit(t *testing.T) {
	t.Parallel()
	principal := shortLived(t)
	require.NoError(t, kdc.Admin("modprinc", "-maxrenewlife", "0s", principal))
	stranger, path := cache(t, "billing"), cache(t, principal)
	c, link := kerberos.linked(t, zklock.WithSessionTimeout(shortSession), withKerberos(t, zklockkrb5.Config{Cache: path}))
	lock := c.Mutex(testbed.NewPath())
	hold := testbed.Lock(t, lock)
	outliveTickets()
	passes(t, c) // a connection outlives its ticket

	link.Drop()
	testbed.RequireLost(t, hold)
	require.ErrorIs(t, context.Cause(hold.Context()), zklock.ErrPermission)
	require.ErrorIs(t, hold.Unlock(), zklock.ErrLost)
	err := c.Ping(t.Context())
	require.ErrorIs(t, err, zklock.ErrPermission)
	require.ErrorContains(t, err, "expired")

	require.NoError(t, os.Rename(stranger, path))
	require.ErrorContains(t, c.Ping(t.Context()), "is for "+kerberos.id("billing"))

	require.NoError(t, os.Rename(cache(t, principal), path))
	require.NoError(t, testbed.Pass(testbed.Context(t, testbed.Patience), lock))
}
