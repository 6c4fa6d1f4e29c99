package access

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// The files in a node's folder of secrets. The first three are named as Kubernetes mounts them.
const (
	caFile   = "ca.crt"
	certFile = "tls.crt"
	keyFile  = "tls.key"
	// CredentialFile holds the cluster's credential.
	CredentialFile = "credential"
)

// Identity is a node's certificate, and the authority that vouches for all nodes. A nil Identity
// stands for no TLS.
type Identity struct {
	// CA is PEM.
	CA    string
	roots *x509.CertPool
	pair  tls.Certificate
}

// LoadIdentity reads ca.crt, tls.crt and tls.key from a folder, and checks that they make a node
// that others can reach as host.
func LoadIdentity(dir, host string) (*Identity, error) {
	id, err := loadIdentity(dir, host)
	if err != nil {
		return nil, fmt.Errorf("the certificates in %s: %w", dir, err)
	}
	return id, nil
}

func loadIdentity(dir, host string) (*Identity, error) {
	ca, err := os.ReadFile(filepath.Join(dir, caFile))
	if err != nil {
		return nil, err
	}
	id := &Identity{CA: string(ca)}
	if id.roots, err = pool(id.CA); err != nil {
		return nil, err
	}
	if id.pair, err = loadPair(filepath.Join(dir, certFile), filepath.Join(dir, keyFile)); err != nil {
		return nil, err
	}
	chain := x509.NewCertPool()
	for _, der := range id.pair.Certificate[1:] {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		chain.AddCert(cert)
	}
	for _, use := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		_, err := id.pair.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: id.roots, Intermediates: chain, KeyUsages: []x509.ExtKeyUsage{use}})
		if err != nil {
			return nil, fmt.Errorf("%w; make one with 'gale certs %s'", err, host)
		}
	}
	return id, nil
}

func loadPair(certPath, keyPath string) (tls.Certificate, error) {
	cert, err := os.ReadFile(certPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ReadSecret(keyPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, []byte(key))
}

func pool(pem string) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(pem)) {
		return nil, errors.New("the CA is not a certificate in PEM")
	}
	return roots, nil
}

// Server returns the settings of a listener for clients, who need no certificate.
func (id *Identity) Server() *tls.Config {
	if id == nil {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{id.pair}}
}

// Peer returns the settings of either end of a connection between nodes. Both show a certificate.
func (id *Identity) Peer() *tls.Config {
	config := id.Server()
	if config != nil {
		config.RootCAs, config.ClientCAs, config.ClientAuth = id.roots, id.roots, tls.RequireAndVerifyClientCert
	}
	return config
}
