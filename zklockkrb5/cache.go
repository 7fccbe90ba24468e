package zklockkrb5

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
	"weak"

	"github.com/jcmturner/gokrb5/v8/credentials"
)

const (
	// maxRenewalPause is short because timers stand still while a machine sleeps.
	maxRenewalPause = 10 * time.Minute
	minRenewalPause = time.Second
)

func (m *mechanism) useCache(name string) (err error) {
	m.login = func(context.Context) (*ticket, error) {
		_, tgt, err := m.readCache(name)
		return tgt, err
	}
	if m.client, m.tgt, err = m.readCache(name); err == nil {
		m.scheduleRenewal(m.tgt)
	}
	return err
}

// readCache returns the client and its ticket-granting ticket. It refuses a
// cache that has changed hands: our nodes would be closed to the new principal.
func (m *mechanism) readCache(name string) (principal, *ticket, error) {
	var cache credentials.CCache
	path, err := cachePath(name)
	if err == nil {
		err = decodeFile(path, cache.Unmarshal)
	}
	if err != nil {
		return principal{}, nil, refusal("no ticket (run kinit, or give a keytab): %w", err)
	}
	client := principal{cache.GetClientPrincipalName().PrincipalNameString(), cache.GetClientRealm()}
	if !m.client.admits(client) {
		return principal{}, nil, refusal("the ticket cache %s is for %s, not %s", path, client, m.client)
	}
	var tgt *ticket
	for _, entry := range cache.GetEntries() {
		t := &ticket{
			service: principal{entry.Server.PrincipalName.PrincipalNameString(), entry.Server.Realm},
			key:     entry.Key, start: entry.StartTime, end: entry.EndTime, renewUntil: entry.RenewTill,
		}
		if t.service == granter(client.realm, client.realm) && t.outlasts(tgt) && t.sealed.Unmarshal(entry.Ticket) == nil {
			tgt = t
		}
	}
	switch {
	case tgt == nil:
		return principal{}, nil, refusal("the ticket cache %s has no ticket-granting ticket for %s (run kinit)", path, client)
	case !time.Now().Before(tgt.end):
		return principal{}, nil, refusal("the ticket of %s in %s expired at %s (run kinit)", client, path, tgt.end.Format(time.RFC3339))
	}
	return client, tgt, nil
}

// cachePath returns the file behind a cache's name, which is PATH or TYPE:REST.
func cachePath(name string) (string, error) {
	kind, rest, hasType := strings.Cut(name, ":")
	switch {
	case !hasType || filepath.IsAbs(name):
		return name, nil
	case kind == "FILE":
		return rest, nil
	case kind == "DIR" && strings.HasPrefix(rest, ":"):
		return rest[1:], nil
	case kind == "DIR":
		primary, err := os.ReadFile(filepath.Join(rest, "primary"))
		return filepath.Join(rest, strings.TrimSpace(string(primary))), err
	}
	return "", fmt.Errorf("the cache %s is not a file, so set KRB5CCNAME to FILE:PATH for both kinit and this program", name)
}

// scheduleRenewal renews halfway to the end of tgt, since an expired ticket cannot
// be renewed and a connection may last for weeks. The timer does not keep the
// mechanism alive.
func (m *mechanism) scheduleRenewal(tgt *ticket) {
	pause := maxRenewalPause
	if tgt != nil && time.Now().Before(tgt.end) {
		pause = min(max(time.Until(tgt.end)/2, minRenewalPause), maxRenewalPause)
	}
	ref := weak.Make(m)
	time.AfterFunc(pause, func() {
		if m := ref.Value(); m != nil {
			m.renew(context.Background())
		}
	})
}

// renew drops its errors. It is tried again, and if the ticket does expire the
// next connection says so.
func (m *mechanism) renew(ctx context.Context) {
	cached, _ := m.login(ctx)
	tgt := m.offer(cached)
	if tgt != nil && tgt.renewable() {
		renewed, _ := m.grant(ctx, tgt, tgt.service, true)
		tgt = m.offer(renewed)
	}
	m.scheduleRenewal(tgt)
}
