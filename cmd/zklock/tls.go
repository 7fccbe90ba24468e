package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/zklock/zklock"
)

// tlsFiles holds the settings for TLS.
type tlsFiles struct {
	enabled       bool
	ca, cert, key string
}

func (t *tlsFiles) addFlags(f *pflag.FlagSet) {
	f.BoolVar(&t.enabled, "tls", false, "use TLS (implied by the other --tls flags)")
	f.StringVar(&t.ca, "tls-ca", "", "PEM `file` of the authorities to trust, in place of the system's")
	f.StringVar(&t.cert, "tls-cert", "", "PEM `file` of the client's certificate")
	f.StringVar(&t.key, "tls-key", "", "PEM `file` of the client's key, if it is not in --tls-cert")
}

// options returns the option for TLS to servers, if that is wanted.
// The files are read for each connection, since a command may outlast its certificates.
func (t *tlsFiles) options(servers string) ([]zklock.Option, error) {
	switch {
	case *t == tlsFiles{}:
		return nil, nil
	case t.cert == "" && t.key != "":
		return nil, errors.New("--tls-key needs --tls-cert")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.ca != "" {
		authorities, err := rereading(func() (*x509.CertPool, error) { return readAuthorities(t.ca) }, t.ca)
		if err != nil {
			return nil, err
		}
		// RootCAs cannot change, so VerifyConnection does the verifying in its place.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyServer(state, authorities(), servers) }
	}
	if t.cert != "" {
		identity, err := rereading(func() (*tls.Certificate, error) { return readIdentity(t.cert, t.key) }, t.cert, t.key)
		if err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return identity(), nil }
	}
	return []zklock.Option{zklock.WithTLS(config)}, nil
}

// rereading calls read, and returns a function that does so again. While that fails, as halfway
// through a renewal, it returns the last good result. If any of files is a pipe it is read once.
func rereading[T any](read func() (T, error), files ...string) (current func() T, err error) {
	last, err := read()
	once := slices.ContainsFunc(files, func(name string) bool {
		info, err := os.Stat(name)
		return err == nil && !info.Mode().IsRegular()
	})
	if once {
		return func() T { return last }, err
	}
	var mu sync.Mutex
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		if fresh, err := read(); err == nil {
			last = fresh
		}
		return last
	}, err
}

// verifyServer makes package tls's own checks of a server. The state lacks the name of one that
// was dialled by its IP address, which must then have a certificate for an address among servers.
func verifyServer(state tls.ConnectionState, authorities *x509.CertPool, servers string) error {
	names := []string{state.ServerName}
	if state.ServerName == "" {
		names = ipAddresses(servers)
	}
	intermediates := x509.NewCertPool()
	for _, cert := range state.PeerCertificates[1:] {
		intermediates.AddCert(cert)
	}
	err := errors.New("the server has no name to check its certificate against")
	for _, name := range names {
		opts := x509.VerifyOptions{DNSName: name, Roots: authorities, Intermediates: intermediates}
		if _, err = state.PeerCertificates[0].Verify(opts); err == nil {
			return nil
		}
	}
	return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
}

// ipAddresses returns the hosts of a connect string that are not names.
func ipAddresses(servers string) (addresses []string) {
	list, _ := splitServers(servers)
	for _, server := range list {
		if host, _, err := net.SplitHostPort(server); err == nil {
			server = host
		}
		if address, err := netip.ParseAddr(strings.Trim(server, "[]")); err == nil {
			addresses = append(addresses, address.WithZone("").String())
		}
	}
	return addresses
}
