package access

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const (
	caKeyFile = "ca.key"
	year      = 365 * 24 * time.Hour
	caLife    = 20 * year
)

// Authority is a folder with a cluster's CA and credential, and a folder of secrets for each node.
type Authority struct {
	dir        string
	ca         tls.Certificate
	credential Secret
}

// OpenAuthority reads an authority, which it first makes if the folder holds none.
func OpenAuthority(dir string) (*Authority, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	certPath, keyPath := filepath.Join(dir, caFile), filepath.Join(dir, caKeyFile)
	_, certErr := os.Stat(certPath)
	_, keyErr := os.Stat(keyPath)
	if errors.Is(certErr, fs.ErrNotExist) && errors.Is(keyErr, fs.ErrNotExist) {
		ca := &x509.Certificate{
			Subject: pkix.Name{CommonName: "Gale cluster " + rand.Text()[:8]}, KeyUsage: x509.KeyUsageCertSign,
			IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		}
		if err := sign(ca, nil, caLife, certPath, keyPath); err != nil {
			return nil, err
		}
	}
	a := &Authority{dir: dir}
	var err error
	if a.ca, err = loadPair(certPath, keyPath); err != nil {
		return nil, fmt.Errorf("the CA in %s: %w", dir, err)
	}
	a.credential, err = EnsureCredential(filepath.Join(dir, CredentialFile))
	return a, err
}

var dnsName = regexp.MustCompile(`^(?i)[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*$`)

// CheckHost refuses what is neither a DNS name nor an IP address.
func CheckHost(host string) error {
	if net.ParseIP(host) == nil && (len(host) > 253 || !dnsName.MatchString(host)) {
		return fmt.Errorf("%.80q is neither a DNS name nor an IP address; give it without a port", host)
	}
	return nil
}

// Issue writes the secrets of a node that goes by one or more hosts, and returns their folder, which
// is named after the first. What was there is replaced.
func (a *Authority) Issue(hosts []string, life time.Duration) (string, error) {
	cert := new(x509.Certificate)
	for _, host := range hosts {
		if err := CheckHost(host); err != nil {
			return "", err
		}
		if ip := net.ParseIP(host); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else {
			cert.DNSNames = append(cert.DNSNames, host)
		}
	}
	dir := filepath.Join(a.dir, strings.ReplaceAll(hosts[0], ":", "-"))
	return dir, a.issue(dir, cert, life)
}

func (a *Authority) issue(dir string, names *x509.Certificate, life time.Duration) error {
	if expiry := a.ca.Leaf.NotAfter; time.Now().After(expiry) {
		return fmt.Errorf("the CA in %s expired on %s; make a new one in another folder", a.dir, expiry.Format(time.DateOnly))
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	cert := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Gale node"}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:    names.DNSNames, IPAddresses: names.IPAddresses,
	}
	return errors.Join(
		sign(cert, &a.ca, life, filepath.Join(dir, certFile), filepath.Join(dir, keyFile)),
		writePEM(filepath.Join(dir, caFile), "CERTIFICATE", a.ca.Leaf.Raw),
		WritePrivate(filepath.Join(dir, CredentialFile), []byte(a.credential+"\n")),
	)
}

// Renew gives every node of the authority in a folder a new key, and a certificate for the names that it has. It
// returns the nodes' folders. Unlike [OpenAuthority], it never makes a CA or a credential.
func Renew(dir string, life time.Duration) (renewed []string, err error) {
	for _, name := range []string{caFile, caKeyFile, CredentialFile} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return nil, fmt.Errorf("%w; name the folder that 'gale certs' first wrote with --out", err)
		}
	}
	a, err := OpenAuthority(dir)
	if err != nil {
		return nil, err
	}
	certs, err := fs.Glob(os.DirFS(dir), "*/"+certFile)
	if err != nil || len(certs) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s holds no node's folder; name the hosts in place of --renew", dir))
	}
	for _, cert := range certs {
		node := filepath.Join(dir, filepath.Dir(cert))
		old, err := loadPair(filepath.Join(node, certFile), filepath.Join(node, keyFile))
		if err != nil {
			return renewed, fmt.Errorf("the certificate in %s: %w; name its hosts in place of --renew", node, err)
		}
		if err := a.issue(node, old.Leaf, life); err != nil {
			return renewed, err
		}
		renewed = append(renewed, node)
	}
	return renewed, nil
}

// sign writes a certificate for a new key. Without a parent it signs itself.
func sign(cert *x509.Certificate, parent *tls.Certificate, life time.Duration, certPath, keyPath string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: cert, PrivateKey: key}
	}
	now := time.Now()
	cert.NotBefore, cert.NotAfter = now.Add(-24*time.Hour), now.Add(life) // clocks may disagree
	certDER, certErr := x509.CreateCertificate(rand.Reader, cert, parent.Leaf, key.Public(), parent.PrivateKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	return errors.Join(writePEM(keyPath, "PRIVATE KEY", keyDER), writePEM(certPath, "CERTIFICATE", certDER))
}

func writePEM(path, kind string, der []byte) error {
	return WritePrivate(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
