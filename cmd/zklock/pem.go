package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

var pemMarker = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----`)

// readPEM returns all the blocks of a file. Package pem alone passes in silence over one that is
// damaged, or whose first or last line has company: an indent, a byte order mark, the next file's start.
func readPEM(name string) (blocks []*pem.Block, err error) {
	text, err := readText(name)
	if err != nil {
		return nil, err
	}
	if strings.Contains(text, "BEGIN ENCRYPTED") || strings.Contains(text, "4,ENCRYPTED") {
		return nil, errors.New(`it holds an encrypted key: decrypt that with "openssl pkey"`)
	}
	rest := []byte(pemMarker.ReplaceAllString(text, "\n$0\n"))
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	switch written := max(strings.Count(text, "-BEGIN"), strings.Count(text, "-END")); {
	case len(blocks) < written:
		return nil, fmt.Errorf("it is damaged or cut short: %d of its %s can be read", len(blocks), count(written, "PEM block"))
	case len(blocks) == 0:
		return nil, errors.New("it has no PEM certificate or key (DER, PKCS #12 and JKS must be converted)")
	}
	return blocks, nil
}

func readAuthorities(name string) (*x509.CertPool, error) {
	blocks, err := readPEM(name)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	pool, found := x509.NewCertPool(), 0
	for _, block := range blocks {
		if !strings.HasSuffix(block.Type, "CERTIFICATE") {
			continue
		}
		found++
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: number %d in %s, a %s, cannot be used: %w", found, name, block.Type, err)
		}
		pool.AddCert(cert)
	}
	if found == 0 {
		return nil, fmt.Errorf("--tls-ca: %s has no certificate, but a %s", name, blocks[0].Type)
	}
	return pool, nil
}

// readIdentity reads a certificate and its key, which is in the same file if keyFile is "".
func readIdentity(certFile, keyFile string) (*tls.Certificate, error) {
	certBlocks, err := readPEM(certFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert: %w", err)
	}
	keyBlocks := certBlocks
	if keyFile != "" {
		if keyBlocks, err = readPEM(keyFile); err != nil {
			return nil, fmt.Errorf("--tls-key: %w", err)
		}
	}
	cert, err := tls.X509KeyPair(encodePEM(certBlocks), encodePEM(keyBlocks))
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	// A server would only hang up, and give no reason.
	if cert.Leaf != nil && time.Now().After(cert.Leaf.NotAfter) {
		return nil, fmt.Errorf("--tls-cert: %s expired at %s", certFile, cert.Leaf.NotAfter.Format(time.RFC3339))
	}
	return &cert, nil
}

func encodePEM(blocks []*pem.Block) []byte {
	var text bytes.Buffer
	for _, block := range blocks {
		text.Write(pem.EncodeToMemory(block))
	}
	return text.Bytes()
}
