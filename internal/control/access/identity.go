package access

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
)

// The files in a node's folder of secrets. The first three are named as Kubernetes mounts them.
const (
	caFile   = "ca.crt"
	certFile = "tls.crt"
	keyFile  = "tls.key"
	// CredentialFile holds the cluster's credential.
	CredentialFile = "credential"
)

// Identity is the certificate in a folder, and for a node the authority that vouches for all nodes. A nil Identity
// stands for no TLS. The certificate changes while [Identity.Watch] runs.
type Identity struct {
	// CA is PEM. It, roots and host are set only for a node.
	CA        string
	roots     *x509.CertPool
	dir, host string
	shown     atomic.Pointer[certificate]
}

type certificate struct {
	tls.Certificate
	// issuer is the first to expire of those that vouch for a node's certificate.
	issuer *x509.Certificate
}

// LoadIdentity reads ca.crt, tls.crt and tls.key from a folder, and checks that they make a node
// that others can reach as host.
func LoadIdentity(dir, host string) (*Identity, error) {
	ca, err := os.ReadFile(filepath.Join(dir, caFile))
	id := &Identity{CA: string(ca), dir: dir, host: host}
	if err == nil {
		id.roots, err = pool(id.CA)
	}
	if err == nil {
		err = id.load()
	}
	if err != nil {
		return nil, fmt.Errorf("the certificates in %s: %w", dir, err)
	}
	return id, nil
}

// LoadServer reads the identity of a listener that is no node's, from a folder's tls.crt and tls.key.
func LoadServer(dir string) (*Identity, error) {
	id := &Identity{dir: dir}
	if err := id.load(); err != nil {
		return nil, fmt.Errorf("the certificate in %s: %w", dir, err)
	}
	return id, nil
}

func (id *Identity) load() error {
	c, err := id.read()
	id.shown.Store(c)
	return err
}

// read returns the certificate that is in the folder now. A node's must fit its host and its CA.
func (id *Identity) read() (*certificate, error) {
	pair, err := loadPair(filepath.Join(id.dir, certFile), filepath.Join(id.dir, keyFile))
	if err != nil {
		return nil, err
	}
	c := &certificate{Certificate: pair}
	if id.roots == nil {
		return c, nil
	}
	between := x509.NewCertPool()
	for _, der := range pair.Certificate[1:] {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		between.AddCert(cert)
	}
	var chains [][]*x509.Certificate
	for _, use := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		chains, err = pair.Leaf.Verify(x509.VerifyOptions{DNSName: id.host, Roots: id.roots, Intermediates: between, KeyUsages: []x509.ExtKeyUsage{use}})
		if err != nil {
			return nil, fmt.Errorf("%w; make one with 'gale certs %s'", err, id.host)
		}
	}
	c.issuer = firstToExpire(chains)
	return c, nil
}

// firstToExpire returns the issuer whose expiry breaks the last of some chains.
func firstToExpire(chains [][]*x509.Certificate) *x509.Certificate {
	byExpiry := func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }
	var weakest []*x509.Certificate
	for _, chain := range chains {
		issuers := chain[min(1, len(chain)-1):] // a certificate may be its own CA
		weakest = append(weakest, slices.MinFunc(issuers, byExpiry))
	}
	return slices.MaxFunc(weakest, byExpiry)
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
	return &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return &id.shown.Load().Certificate, nil
	}}
}

// Peer returns the settings of either end of a connection between nodes. Both show a certificate.
func (id *Identity) Peer() *tls.Config {
	config := id.Server()
	if config != nil {
		config.RootCAs, config.ClientCAs, config.ClientAuth = id.roots, id.roots, tls.RequireAndVerifyClientCert
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &id.shown.Load().Certificate, nil
		}
	}
	return config
}

// Names reports whether the certificate in use is one for a host.
func (id *Identity) Names(host string) bool {
	return id != nil && id.shown.Load().Leaf.VerifyHostname(host) == nil
}
