package connect

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// password is ASCII, because a server hashes other characters according to its locale.
const password = "open: sesame!"

func as(user string) zklock.Option { return zklock.WithDigestAuth(user, password) }

func digest(user string) zk.ACL { return zk.DigestACL(zk.PermAll, user, password)[0] }

// requireDenied requires ErrPermission from call. Were the request retried, the context would end.
func requireDenied[T any](t *testing.T, call func(context.Context) (T, error)) error {
	t.Helper()
	ctx := testbed.Context(t, testbed.Patience)
	_, err := call(ctx)
	require.ErrorIs(t, err, zklock.ErrPermission)
	require.NotErrorIs(t, err, zklock.ErrUnavailable)
	require.NoError(t, ctx.Err())
	return err
}

func requireNoSecret(t *testing.T, text string) {
	t.Helper()
	secret := []byte("shop:" + password)
	for _, form := range []string{
		"sesame",
		hex.EncodeToString(secret),
		base64.StdEncoding.EncodeToString(secret),
		strings.Trim(fmt.Sprintf("%d", secret), "[]"),
		strings.TrimPrefix(digest("shop").ID, "shop:"),
	} {
		require.NotContains(t, text, form)
	}
}

func TestCredentialsCloseWhatWeCreate(t *testing.T) {
	needServer(t)
	owner, colleague := connect(t, address, as("shop")), connect(t, address, as("shop"))
	outsiders := []*zklock.Client{
		connect(t, address),
		connect(t, address, as("another")),
		connect(t, address, zklock.WithDigestAuth("shop", "wrong")),
	}
	inspector := testbed.Real(address).Tree(t)
	require.NoError(t, inspector.AddAuth("digest", []byte("shop:"+password)))

	testbed.Each(t, testbed.LockTypes, func(t *testing.T, l testbed.LockType) {
		path := testbed.NewPath() + "/stock"
		held := testbed.Lock(t, l.New(owner, path))

		contenders, err := owner.Contenders(t.Context(), path)
		require.NoError(t, err)
		require.Len(t, contenders, 1)
		for node := contenders[0].Node; node != ""; node = node[:strings.LastIndex(node, "/")] {
			acl, _, err := inspector.GetACL(node)
			require.NoError(t, err)
			assert.Equal(t, []zk.ACL{digest("shop")}, acl, node)
		}

		for _, outsider := range outsiders {
			require.ErrorContains(t, requireDenied(t, l.New(outsider, path).Lock), path)
			_ = requireDenied(t, l.New(outsider, path).TryLock)
			_ = requireDenied(t, func(ctx context.Context) ([]zklock.Contender, error) { return outsider.Contenders(ctx, path) })
			require.ErrorIs(t, outsider.Revoke(t.Context(), path), zklock.ErrPermission)
			require.ErrorIs(t, outsider.Break(t.Context(), path), zklock.ErrPermission)
		}
		_, err = l.Rival(colleague, path).TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		require.NoError(t, held.Unlock())
		require.NoError(t, testbed.Lock(t, l.Rival(colleague, path)).Unlock())
	})
}

func TestWithoutCredentialsWhatWeCreateIsOpen(t *testing.T) {
	needServer(t)
	path := testbed.NewPath()
	held := testbed.Lock(t, connect(t, address).Mutex(path))
	acl, _, err := testbed.Real(address).Tree(t).GetACL(path)
	require.NoError(t, err)
	assert.Equal(t, zk.WorldACL(zk.PermAll), acl)
	require.NoError(t, held.Unlock())
}

func TestACLAdmitsWhomItNames(t *testing.T) {
	needServer(t)
	const locking = zklock.PermRead | zklock.PermCreate | zklock.PermDelete
	acl := zklock.WithACL(
		zklock.ACL{Scheme: "digest", ID: digest("shop").ID, Perms: locking},
		zklock.ACL{Scheme: "digest", ID: digest("billing").ID, Perms: locking},
		zklock.ACL{Scheme: "world", ID: "anyone", Perms: zklock.PermRead},
	)
	shop, billing, onlooker := connect(t, address, as("shop"), acl), connect(t, address, acl, as("billing")), connect(t, address)

	testbed.Each(t, testbed.LockTypes, func(t *testing.T, l testbed.LockType) {
		path := testbed.NewPath()
		held := testbed.Lock(t, l.New(shop, path))
		_, err := l.Rival(billing, path).TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		require.ErrorIs(t, billing.Revoke(t.Context(), path), zklock.ErrPermission)

		contenders, err := onlooker.Contenders(t.Context(), path)
		require.NoError(t, err)
		require.NotEmpty(t, contenders)
		assert.True(t, contenders[0].Holding)
		_ = requireDenied(t, l.New(onlooker, path).Lock)
		require.ErrorIs(t, onlooker.Break(t.Context(), path), zklock.ErrPermission)

		require.NoError(t, held.Unlock())
		require.NoError(t, testbed.Lock(t, l.Rival(billing, path)).Unlock())
	})
}

func TestACLThatTheServerRefuses(t *testing.T) {
	needServer(t)
	for _, entry := range []zklock.ACL{
		{Scheme: "auth", Perms: zklock.PermAll}, // without credentials
		{Scheme: "misspelt", ID: "anyone", Perms: zklock.PermAll},
	} {
		client := connect(t, address, zklock.WithACL(entry))
		require.ErrorContains(t, requireDenied(t, client.Mutex(testbed.NewPath()).Lock), "ACL")
	}
}

func TestDenialIsNotRetried(t *testing.T) {
	needServer(t)
	path := testbed.NewPath()
	_, err := testbed.Real(address).Tree(t).Create(path, nil, 0, zk.WorldACL(zk.PermRead))
	require.NoError(t, err)
	link := newLink(t)
	var attempts atomic.Int64
	link.Observe(func(r zklocktest.Request) {
		if r.Has(zklocktest.OpCreate) {
			attempts.Add(1)
		}
	})
	client := connect(t, link.Servers())

	_ = requireDenied(t, client.Mutex(path).Lock)
	require.NoError(t, client.Close())
	assert.EqualValues(t, 1, attempts.Load())
}

func TestCredentialsSurviveReconnectsAndExpiry(t *testing.T) {
	needServer(t)
	colleague := connect(t, address, as("shop"))
	testbed.Each(t, testbed.LockTypes, func(t *testing.T, l testbed.LockType) {
		var logs logBook
		link := newLink(t)
		events, observer := observeConnection()
		client := connect(t, link.Servers(), as("shop"), observer, logs.option())

		// Only the credentials open this directory, and the colleague's hold keeps it there.
		dir := testbed.NewPath()
		anchor := testbed.Lock(t, colleague.Mutex(dir+"/anchor"))
		path := dir + "/stock"

		for range 3 {
			held := testbed.Lock(t, l.New(client, path))
			link.Cut()
			events.until(t, zklock.StateDisconnected)
			require.NoError(t, held.Unlock()) // The node is left to the background.
			link.Heal()
			events.until(t, zklock.StateReconnected)
			require.NoError(t, testbed.Lock(t, l.Rival(colleague, path)).Unlock())
		}

		held := testbed.Lock(t, l.New(client, path))
		link.Cut()
		events.until(t, zklock.StateDisconnected)
		require.NoError(t, link.Expire())
		_, unavailable := l.New(client, dir+"/during").TryLock(t.Context())
		require.ErrorIs(t, unavailable, zklock.ErrUnavailable)
		link.Heal()
		events.until(t, zklock.StateExpired)
		lost := held.Unlock()
		require.ErrorIs(t, lost, zklock.ErrLost)

		require.NoError(t, testbed.Lock(t, l.New(client, dir+"/after")).Unlock())
		awaitGone(t, dir+"/after")
		require.NoError(t, anchor.Unlock())

		logs.await(t, "session expired")
		requireNoSecret(t, fmt.Sprintf("%s %+v %+v", &logs, lost, unavailable))
	})
}

func TestErrorsHoldNoCredentials(t *testing.T) {
	needServer(t)
	path := testbed.NewPath()
	_, err := testbed.Real(address).Tree(t).Create(path, nil, 0, zk.WorldACL(zk.PermRead))
	require.NoError(t, err)
	_, refusing := deadAddresses(t)

	var logs logBook
	for _, err := range []error{
		requireDenied(t, connect(t, address, as("shop"), logs.option()).Mutex(path).Lock),
		connectError(t, 200*time.Millisecond, refusing, as("shop"), logs.option()),
		connectError(t, testbed.Patience, address, zklock.WithDigestAuth("shop:"+password, "")),
		connectError(t, testbed.Patience, address, zklock.WithDigestAuth("shop", strings.Repeat(password, 1000))),
		connectError(t, testbed.Patience, "shop:"+password+"@"+address),
	} {
		requireNoSecret(t, fmt.Sprintf("%+v", err))
	}
	requireNoSecret(t, logs.String())
}
