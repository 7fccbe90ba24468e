//go:build unix

package cli

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
)

func TestMutualTLS(t *testing.T) {
	f := newFixture(t)
	secure := server.TLS()
	run := func(env ...string) *process {
		cmd := f.command("run --servers " + secure.Servers + " PATH -- echo ran")
		cmd.Env = append(cmd.Env, env...)
		return start(t, cmd)
	}
	identity := []string{"ZKLOCK_TLS_CERT=" + secure.CertFile, "ZKLOCK_TLS_KEY=" + secure.KeyFile}
	run(append(identity, "ZKLOCK_TLS_CA="+secure.CAFile)...).exits(0).expect("ran")
	assert.Contains(t, run(identity...).exits(69).stderr.String(), "certificate")
	run("ZKLOCK_TLS_CA="+secure.CAFile, "ZKLOCK_CONNECT_TIMEOUT=500ms").exits(69)
}

// A credential is a certificate with its key.
type credential struct {
	tls.Certificate
	certPEM, keyPEM string
}

// issue makes a credential for an IP address, that lasts for life. Without an issuer it is an authority.
func issue(t *testing.T, issuer *credential, life time.Duration, address string) *credential {
	t.Helper()
	public, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(life),
		IsCA: issuer == nil, BasicConstraintsValid: true, IPAddresses: []net.IP{net.ParseIP(address)},
	}
	parent, signer := template, any(key)
	if issuer != nil {
		parent, signer = issuer.Leaf, issuer.PrivateKey
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	require.NoError(t, err)
	return &credential{pair, string(certPEM), string(keyPEM)}
}

const (
	loopback = "127.0.0.1"
	day      = 24 * time.Hour
)

// A front ends TLS before the server, so that a test can change its certificates and its clock.
type front struct {
	*proxy.Proxy
	address string
	config  atomic.Pointer[tls.Config]
}

func newFront(t *testing.T, authority *credential) *front {
	t.Helper()
	f := &front{Proxy: proxy.New(nil)}
	f.present(t, authority, loopback, 0)
	listener, err := tls.Listen("tcp", loopback+":0", &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return f.config.Load(), nil },
	})
	require.NoError(t, err)
	f.address = listener.Addr().String()
	f.Serve(listener, server.Servers())
	t.Cleanup(func() {
		assert.NoError(t, listener.Close())
		f.Close()
	})
	return f
}

func (f *front) present(t *testing.T, authority *credential, address string, ahead time.Duration) {
	t.Helper()
	clients := x509.NewCertPool()
	clients.AddCert(authority.Leaf)
	f.config.Store(&tls.Config{
		Certificates: []tls.Certificate{issue(t, authority, day, address).Certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: clients,
		Time: func() time.Time { return time.Now().Add(ahead) },
	})
}

// reconnect drops the connection, and waits until a heartbeat has come over the next.
func (f *front) reconnect(t *testing.T) {
	t.Helper()
	f.Drop()
	before := f.Counts().Heartbeats
	testbed.Await(t, "a new connection", func() bool { return f.Counts().Heartbeats > before+1 })
}

func TestCertificatesAreReadForEachConnection(t *testing.T) {
	f := newFixture(t)
	authority := issue(t, nil, day, loopback)
	front, client := newFront(t, authority), issue(t, authority, time.Hour, loopback)
	caFile, certFile, keyFile := writeFile(t, authority.certPEM), writeFile(t, client.certPEM), writeFile(t, client.keyPEM)
	p := f.start("run --session-timeout 16 --servers", front.address, "--tls-ca", caFile, "--tls-cert", certFile, "--tls-key", keyFile,
		f.path, "sh", "-c", "echo in; read line")
	p.expect("in")
	save := func(file, text string) { require.NoError(t, os.WriteFile(file, []byte(text), 0o600)) }

	client = issue(t, authority, day, loopback)
	save(certFile, client.certPEM)
	front.reconnect(t) // halfway through the renewal
	save(keyFile, client.keyPEM)
	front.present(t, authority, loopback, 2*time.Hour) // the old one has expired
	front.reconnect(t)

	authority = issue(t, nil, day, loopback)
	client = issue(t, authority, day, loopback)
	save(caFile, authority.certPEM)
	save(certFile, client.certPEM)
	save(keyFile, client.keyPEM)
	front.present(t, authority, loopback, 0)
	front.reconnect(t)
	p.send("\n")
	p.exits(0)
}

func TestServerIsVerified(t *testing.T) {
	f := newFixture(t)
	authority := issue(t, nil, day, loopback)
	front, client := newFront(t, authority), issue(t, authority, day, loopback)
	ls := func(servers string, trusted *credential) *process {
		return f.start("ls PATH --servers", servers, "--tls-ca", writeFile(t, trusted.certPEM), "--tls-cert", writeFile(t, client.keyPEM+client.certPEM))
	}
	ls(front.address, authority).exits(0)
	ls("zk://"+front.address+"/", authority).exits(0)
	ls(front.address, issue(t, nil, day, loopback)).exits(69).expectMessage("unknown authority")
	ls(strings.Replace(front.address, loopback, "localhost", 1), authority).exits(69).expectMessage("localhost")
	front.present(t, authority, "127.0.0.2", 0)
	ls(front.address, authority).exits(69).expectMessage("not 127.0.0.1")
}

func TestPEMFilesAsPeopleSaveThem(t *testing.T) {
	f := newFixture(t)
	authority := issue(t, nil, day, loopback)
	front, client, other := newFront(t, authority), issue(t, authority, day, loopback), issue(t, nil, day, loopback).certPEM
	ls := func(ca, cert, key string) *process {
		return f.start("ls PATH --servers", front.address,
			"--tls-ca", writeFile(t, ca), "--tls-cert", writeFile(t, cert), "--tls-key", writeFile(t, key))
	}
	for _, save := range []func(string) string{
		func(s string) string { return "\ufeff" + s },
		func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		func(s string) string { return "    " + strings.ReplaceAll(s, "\n", " \n    ") },
		func(s string) string { return strings.ReplaceAll(s, "\n", " ") },
		func(s string) string { return "Bag Attributes\n" + s },
		strings.TrimSpace,
	} {
		ls(save(authority.certPEM)+save(other), save(client.certPEM), save(client.keyPEM)).exits(0)
		ls(save(other)+save(authority.certPEM), client.certPEM, client.keyPEM).exits(0)
	}
	ls(utf16(authority.certPEM), utf16(client.certPEM), utf16(client.keyPEM)).exits(0)

	expired := issue(t, authority, -time.Minute, loopback)
	for cause, files := range map[string][3]string{
		"--tls-ca: it is damaged":        {other[:len(other)/2] + authority.certPEM, client.certPEM, client.keyPEM},
		"--tls-ca: it has no PEM":        {string(authority.Leaf.Raw), client.certPEM, client.keyPEM},
		"--tls-ca: number 2":             {authority.certPEM + strings.ReplaceAll(client.keyPEM, "PRIVATE KEY", "CERTIFICATE"), client.certPEM, client.keyPEM},
		"but a PRIVATE KEY":              {client.keyPEM, client.certPEM, client.keyPEM},
		"--tls-cert: it is damaged":      {authority.certPEM, strings.ReplaceAll(client.certPEM, "\n", `\n`), client.keyPEM},
		"--tls-key: it holds an encrypt": {authority.certPEM, client.certPEM, strings.ReplaceAll(client.keyPEM, "PRIVATE", "ENCRYPTED PRIVATE")},
		"switched":                       {authority.certPEM, client.keyPEM, client.certPEM},
		"does not match":                 {authority.certPEM, client.certPEM, expired.keyPEM},
		"expired at":                     {authority.certPEM, expired.certPEM, expired.keyPEM},
	} {
		message := ls(files[0], files[1], files[2]).exits(64).stderr.String()
		assert.Contains(t, message, cause)
		assert.NotContains(t, message, strings.Split(client.keyPEM, "\n")[1])
	}
}
