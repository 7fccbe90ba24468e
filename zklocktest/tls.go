package zklocktest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

const serverKeyStore = "server.pem"

// TLS is what a client needs to reach an ensemble's TLS ports. The servers'
// certificate is for the name "localhost" only.
type TLS struct {
	// Servers is the connect string.
	Servers string
	// Config trusts the ensemble's authority and has a client certificate from it.
	Config *tls.Config
	// The same, as PEM files.
	CAFile, CertFile, KeyFile string
}

// TLS returns nil unless the ensemble was started [WithTLS] or [WithMutualTLS].
func (e *Ensemble) TLS() *TLS { return e.tls }

func (e *Ensemble) issueCertificates() error {
	if !e.settings.tls {
		return nil
	}
	authority, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "zklocktest authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return err
	}
	server, serverErr := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"}}, authority)
	client, clientErr := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "zklocktest client"}}, authority)
	if err := errors.Join(serverErr, clientErr); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AddCert(authority.cert)
	e.tls = &TLS{
		Servers: connectString(e.Size(), func(i int) string { return fmt.Sprint("localhost:", e.servers[i].securePort) }),
		Config: &tls.Config{
			RootCAs: roots, MinVersion: tls.VersionTLS12,
			Certificates: []tls.Certificate{{Certificate: [][]byte{client.cert.Raw}, PrivateKey: client.key}},
		},
		CAFile: filepath.Join(e.dir, "ca.pem"), CertFile: filepath.Join(e.dir, "client.pem"), KeyFile: filepath.Join(e.dir, "client.key"),
	}
	return writeFiles(e.dir, map[string][]byte{
		"ca.pem": authority.certPEM, "client.pem": client.certPEM, "client.key": client.keyPEM,
		serverKeyStore: slices.Concat(server.keyPEM, server.certPEM),
	})
}

type identity struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issue makes a key and its certificate, signed by issuer, or by itself if that is nil.
func issue(template *x509.Certificate, issuer *identity) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if issuer == nil {
		issuer = &identity{cert: template, key: key}
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	cert, parseErr := x509.ParseCertificate(certDER)
	return &identity{
		cert: cert, key: key,
		certPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		keyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, errors.Join(certErr, keyErr, parseErr)
}
