package zklockkrb5

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

func plainName(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

// otherNames returns what else DNS calls host: its canonical name, and with
// reverse the names of its address. It fails only if DNS gives no answer.
func otherNames(ctx context.Context, host string, reverse bool) (names []string, err error) {
	note := func(found []string, failure error) {
		if dns, ok := errors.AsType[*net.DNSError](failure); failure != nil && (!ok || !dns.IsNotFound) {
			err = failure
		}
		for _, name := range found {
			if name = plainName(name); name != "" && name != plainName(host) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if net.ParseIP(host) == nil {
		canonical, failure := net.DefaultResolver.LookupCNAME(ctx, host)
		note([]string{canonical}, failure)
	}
	if reverse {
		addrs, failure := net.DefaultResolver.LookupHost(ctx, host)
		if note(nil, failure); len(addrs) > 0 {
			note(net.DefaultResolver.LookupAddr(ctx, addrs[0]))
		}
	}
	return names, err
}

// findKDCs returns the addresses of a realm's KDCs, from krb5.conf or else from DNS.
func (m *mechanism) findKDCs(ctx context.Context, realm string) ([]string, error) {
	addrs, err := m.settings.KDCs(realm)
	switch {
	case err != nil:
		return nil, rejected{err}
	case len(addrs) > 0:
		return addrs, nil
	case !m.settings.FindKDCs:
		return nil, rejected{fmt.Errorf("krb5.conf lists no KDC for the realm %s", realm)}
	}
	for _, protocol := range []string{"tcp", "udp"} {
		var records []*net.SRV
		_, records, err = net.DefaultResolver.LookupSRV(ctx, "kerberos", protocol, realm+".")
		for _, record := range records {
			addrs = append(addrs, net.JoinHostPort(record.Target, strconv.Itoa(int(record.Port))))
		}
		if len(addrs) > 0 {
			return addrs, nil
		}
	}
	return nil, fmt.Errorf("neither krb5.conf nor DNS lists a KDC for the realm %s: %w", realm, err)
}
