// Package zklockkrb5 authenticates a zklock client with Kerberos, which ZooKeeper
// speaks as the SASL mechanism GSSAPI. It needs no C library and no kinit.
package zklockkrb5

import (
	"cmp"
	"context"
	"crypto/fips140"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/krb5conf"
)

// Config says who the client is, and who the servers are. The zero value takes
// the keytab in KRB5_CLIENT_KTNAME, or else the tickets that kinit has left.
type Config struct {
	// Keytab is the path of a keytab with AES keys. It is read again for each
	// login, so its keys may be replaced. The default is KRB5_CLIENT_KTNAME,
	// unless Cache is set.
	Keytab string
	// Cache names a ticket cache of the type FILE or DIR, to use in place of a
	// keytab. It is read again when a ticket runs out, and never written. The
	// default is KRB5CCNAME, then default_ccache_name in krb5.conf, then
	// /tmp/krb5cc_UID.
	Cache string
	// Principal is the client, such as "shop" or "shop/app1@EXAMPLE.COM". The
	// default is the keytab's first principal, or the cache's.
	Principal string
	// Service is the servers' principal, as NAME[/HOST][@REALM]. The default name
	// is "zookeeper". A host that is left out, or is "_HOST", stands for each
	// server's name in the connect string. The default realm is the host's in
	// krb5.conf, or else the client's.
	Service string
	// Krb5Conf is the path of krb5.conf. The default is KRB5_CONFIG, then
	// /etc/krb5.conf.
	Krb5Conf string
}

// New returns a mechanism for [zklock.WithSASL], which several clients may share.
// It reads files, and asks nothing of the network. If the keytab or the cache is
// of no use, its error matches [zklock.ErrPermission].
//
// With a keytab the mechanism logs in again whenever it must. A cache's ticket it
// renews in the background, for as long as the KDC allows and the program keeps
// a reference to the mechanism; after that it needs a new one from kinit.
func New(config Config) (zklock.SASLMechanism, error) {
	if fips140.Enforced() {
		return nil, errors.New("zklockkrb5: Kerberos needs SHA-1, which GODEBUG=fips140=only forbids")
	}
	if config.Keytab != "" && config.Cache != "" {
		return nil, errors.New("zklockkrb5: give a keytab or a ticket cache, not both")
	}
	settings, err := krb5conf.Load(cmp.Or(config.Krb5Conf, os.Getenv("KRB5_CONFIG")))
	if err != nil {
		return nil, fmt.Errorf("zklockkrb5: reading krb5.conf: %w", err)
	}
	m := &mechanism{settings: settings, tickets: map[string]*ticket{}}
	if m.service, err = parseService(cmp.Or(config.Service, "zookeeper")); err != nil {
		return nil, fmt.Errorf("zklockkrb5: %w", err)
	}
	if config.Principal != "" {
		if m.client, err = parsePrincipal(config.Principal); err != nil {
			return nil, fmt.Errorf("zklockkrb5: %w", err)
		}
	}
	if keytab := cmp.Or(config.Keytab, os.Getenv("KRB5_CLIENT_KTNAME")); keytab != "" && config.Cache == "" {
		err = m.useKeytab(keytab)
	} else {
		err = m.useCache(cmp.Or(config.Cache, os.Getenv("KRB5CCNAME"), settings.DefaultCache))
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

type mechanism struct {
	settings        *krb5conf.Settings
	client, service principal
	// login gets a ticket-granting ticket from the keytab or the cache.
	login func(context.Context) (*ticket, error)

	mu      sync.Mutex // never held while waiting for a KDC
	tgt     *ticket
	tickets map[string]*ticket // by host
}

// Start gets a ticket for the server before it is dialed. The handshake renews a
// session, which a client that cannot authenticate must not do.
func (m *mechanism) Start(ctx context.Context, host string) (zklock.SASLExchange, error) {
	m.mu.Lock()
	t := m.tickets[host]
	m.mu.Unlock()
	keep := func(t *ticket) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.tickets[host] = t
	}
	if !t.usable() {
		var err error
		if t, err = m.ticketFor(ctx, host); err != nil {
			return nil, err
		}
		keep(t)
	}
	return &exchange{client: m.client, ticket: t, keep: keep}, nil
}
