// Package certs makes a throwaway certificate authority, and a server
// certificate from it that is good for the loopback names only.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"time"
)

// Authority is a certificate authority and its one server certificate. Its
// signing key is discarded, so trusting it trusts that certificate alone.
type Authority struct {
	root   *x509.Certificate
	server tls.Certificate
}

// New makes an authority in memory.
func New() (*Authority, error) {
	root, rootKey, err := issue(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "Holdfast local Azure CA"},
		IsCA:     true,
		KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	if err != nil {
		return nil, fmt.Errorf("make the CA certificate: %w", err)
	}
	leaf, key, err := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}, root, rootKey)
	if err != nil {
		return nil, fmt.Errorf("make the server certificate: %w", err)
	}
	return &Authority{
		root:   root,
		server: tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf},
	}, nil
}

// issue signs a certificate for a new key. Without a parent it signs itself.
func issue(cert, parent *x509.Certificate, signer *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if parent == nil {
		parent, signer = cert, key
	}
	// The range is wide so that a virtual clock stays inside it.
	cert.NotBefore = time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC)
	cert.NotAfter = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	cert.BasicConstraintsValid = true
	der, err := x509.CreateCertificate(rand.Reader, cert, parent, &key.PublicKey, signer)
	if err != nil {
		return nil, nil, err
	}
	issued, err := x509.ParseCertificate(der)
	return issued, key, err
}

// PEM returns the authority's certificate, for a CA file.
func (a *Authority) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw})
}

// ServerConfig returns a new configuration that presents the server certificate.
func (a *Authority) ServerConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{a.server}, MinVersion: tls.VersionTLS12}
}

// ClientConfig returns a new configuration that trusts this authority and no other.
func (a *Authority) ClientConfig() *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(a.root)
	return &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS12}
}

// Client returns a new HTTP client that trusts this authority and uses no proxy.
func (a *Authority) Client() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: a.ClientConfig()}}
}
