package access

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/wire/broker/client"
)

// ErrRefused is the error of a credential that a server does not accept.
var ErrRefused = errors.New("the credential in the cluster file is refused; take a new copy of the file from a node")

// Unreachable is the error of a cluster none of whose servers answers.
type Unreachable struct{ error }

func (e Unreachable) Unwrap() error { return e.error }

// Connect connects to one of the cluster's NATS servers, and fails if none can be reached now.
// From then on the connection moves between the servers as they come and go, as in [client.DialSteered].
func (f File) Connect(from system.System, name string) (*nats.Conn, error) {
	if f.Role() == Caller {
		return nil, errors.New("the cluster file holds a caller's credential, which can only ask ports; use a node's cluster.json or monitor.json")
	}
	return f.connect(from, name)
}

func (f File) connect(from system.System, name string) (*nats.Conn, error) {
	if err := f.Validate(); err != nil {
		return nil, fmt.Errorf("not a usable cluster file: %w", err)
	}
	config, err := f.tls()
	if err != nil {
		return nil, err
	}
	options := []nats.Option{client.From(from)}
	if config != nil {
		options = append(options, nats.Secure(config))
	}
	if f.Ordered {
		options = append(options, nats.DontRandomize())
	}
	var token Secret
	dial := client.Dial
	switch e := f.External; {
	case e == nil:
		token, dial = f.Credential, client.DialSteered
		options = append(options, nats.CustomInboxPrefix(f.Credential.claim().inbox()))
	case e.Creds != "":
		options = append(options, nats.UserCredentialBytes([]byte(e.Creds+"\n")))
	case e.User != "":
		options = append(options, nats.UserInfo(e.User, string(e.Password)))
	default:
		token = e.Password
	}
	servers := strings.Join(f.NATS, ",")
	conn, err := dial(servers, string(token), name, options...)
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("%s: %w", servers, ErrRefused)
	case err != nil:
		return nil, Unreachable{fmt.Errorf("cannot reach the cluster at %s: %w", servers, errors.Unwrap(err))}
	}
	return conn, nil
}

// Current returns f with the servers that a connection has learned of. In time they may be all that
// is left of the cluster. The connection's own server is to be tried first, since another may be silent.
func (f File) Current(conn *nats.Conn) File {
	for _, address := range conn.DiscoveredServers() {
		more := f
		more.NATS = append(slices.Clip(f.NATS), address)
		if !slices.Contains(f.NATS, address) && more.Validate() == nil {
			f = more
		}
	}
	if i := slices.Index(f.NATS, conn.ConnectedUrl()); i >= 0 {
		f.NATS, f.Ordered = slices.Concat(f.NATS[i:], f.NATS[:i]), true
	}
	return f
}

// tls returns the settings for the NATS servers, or nil if they are reached in clear.
func (f File) tls() (*tls.Config, error) {
	e := f.External
	if e == nil {
		e = &External{CA: f.CA}
	}
	secure := func(address string) bool { return strings.HasPrefix(address, "tls://") }
	if e.CA == "" && e.Cert == "" && e.Key == "" && !slices.ContainsFunc(f.NATS, secure) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	var err error
	if e.CA != "" {
		if config.RootCAs, err = pool(e.CA); err != nil {
			return nil, err
		}
	}
	if e.Cert != "" || e.Key != "" {
		pair, err := tls.X509KeyPair([]byte(e.Cert), []byte(e.Key))
		if err != nil {
			return nil, fmt.Errorf("the certificate for NATS: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
