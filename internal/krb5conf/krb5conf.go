// Package krb5conf reads what a client needs from krb5.conf, in the syntax of MIT
// Kerberos. gokrb5's own reader ignores includes, and fails on settings that Red
// Hat ships and on nested braces.
package krb5conf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
)

const (
	defaultPath    = "/etc/krb5.conf"
	defaultKDCPort = "88"
)

// Settings is the content of krb5.conf, with MIT's defaults for what it leaves out.
type Settings struct {
	DefaultRealm string
	// DefaultCache is the name of the ticket cache, such as "FILE:/tmp/krb5cc_0".
	DefaultCache string
	// Ciphers are the encryption types that are both permitted and supported, best first.
	Ciphers []int32
	// FindKDCs, Canonicalize and ReverseDNS say what may be asked of DNS.
	FindKDCs, Canonicalize, ReverseDNS bool

	relations relations
}

// Load reads a list of files, written as KRB5_CONFIG is: those that do not exist
// are skipped, if one does. The empty list stands for the system's file, if any.
// Where a setting is repeated, the first counts.
func Load(list string) (*Settings, error) {
	r, found := relations{}, false
	for _, path := range filepath.SplitList(cmp.Or(list, defaultPath)) {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := r.read(path, 0); err != nil {
			return nil, err
		}
		found = true
	}
	if !found && list != "" {
		return nil, fmt.Errorf("%s: %w", list, fs.ErrNotExist)
	}
	s := &Settings{
		DefaultRealm: r.first("libdefaults", "default_realm"),
		DefaultCache: expand(cmp.Or(r.first("libdefaults", "default_ccache_name"), "FILE:/tmp/krb5cc_%{uid}")),
		Ciphers:      ciphers(cmp.Or(r.first("libdefaults", "permitted_enctypes"), "default")),
		relations:    r,
	}
	if len(s.Ciphers) == 0 {
		return nil, errors.New("permitted_enctypes has no AES type, and no other is supported")
	}
	return s, errors.Join(
		r.flag("dns_lookup_kdc", &s.FindKDCs), r.flag("dns_canonicalize_hostname", &s.Canonicalize), r.flag("rdns", &s.ReverseDNS))
}

func (r relations) first(names ...string) string { return cmp.Or(r[key(names...)]...) }

// flag reads a setting that is on by default.
func (r relations) flag(name string, on *bool) error {
	switch value := r.first("libdefaults", name); strings.ToLower(value) {
	case "", "true", "t", "yes", "y", "on", "1", "fallback":
		*on = true
	case "false", "nil", "no", "n", "off", "0":
	default:
		return fmt.Errorf("%s is %q, which is neither true nor false", name, value)
	}
	return nil
}

func expand(name string) string {
	uid := strconv.Itoa(os.Getuid())
	return strings.NewReplacer("%{uid}", uid, "%{USERID}", uid, "%{euid}", strconv.Itoa(os.Geteuid()),
		"%{TEMP}", os.TempDir(), "%{username}", os.Getenv("USER"), "%{null}", "").Replace(name)
}

// supported leaves out RC4 and triple DES, whose GSS-API tokens gokrb5 cannot read.
var supported = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
	etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

// ciphers reads a list of encryption types and families, where -name removes one.
func ciphers(list string) (ids []int32) {
	for word := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
		name := strings.TrimLeft(word, "+-")
		for _, id := range supported {
			switch at := slices.Index(ids, id); {
			case name != "default" && name != "aes" && etypeID.ETypesByName[name] != id:
			case word[0] == '-' && at >= 0:
				ids = slices.Delete(ids, at, at+1)
			case word[0] != '-' && at < 0:
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// KDCs returns the host:port of each KDC that is listed for realm. It fails only
// if some are listed and none can be used.
func (s *Settings) KDCs(realm string) (addrs []string, err error) {
	for _, value := range s.relations[key("realms", realm, "kdc")] {
		kdc := strings.TrimPrefix(strings.TrimPrefix(value, "tcp/"), "udp/") // as Heimdal writes them
		host, port, noPort := net.SplitHostPort(kdc)
		if noPort != nil {
			host, port = strings.Trim(kdc, "[]"), defaultKDCPort
		}
		_, badPort := strconv.ParseUint(port, 10, 16)
		_, notIP := netip.ParseAddr(host)
		if host == "" || badPort != nil || notIP != nil && strings.ContainsAny(host, ":/, \t") {
			err = fmt.Errorf("the KDC %q of the realm %s is not host or host:port (a KDC proxy is not supported)", value, realm)
			continue
		}
		addrs = append(addrs, net.JoinHostPort(host, port))
	}
	if len(addrs) > 0 {
		return addrs, nil
	}
	return nil, err
}

// RealmOf returns the realm that [domain_realm] gives a host in lower case, or "".
func (s *Settings) RealmOf(host string) string {
	for host != "" {
		_, parent, _ := strings.Cut(host, ".")
		if realm := cmp.Or(s.relations.first("domain_realm", host), s.relations.first("domain_realm", "."+parent)); realm != "" {
			return realm
		}
		host = parent
	}
	return ""
}
