package broker

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/wire/broker/client"
)

// Options configures a server. With the zero value it has no listener and is silent.
type Options struct {
	// Listen is an IP address and a port, such as "127.0.0.1:0", where 0 picks a free port. Off
	// loopback it needs TLS. If it is empty, only Connect reaches the server.
	Listen string
	// Advertise is the host and port at which clients are told to find the server, if not Listen.
	Advertise string
	TLS       *tls.Config
	// Token is the credential that clients must present. Listen needs one.
	Token string
	// Rights, if set, judges the tokens of clients instead. It must admit Token, which Connect presents.
	Rights func(token string) (client.Rights, bool)
	// StoreDir turns JetStream on. What it acknowledges is on disk.
	StoreDir string
	// MaxStore is the most bytes that JetStream keeps. Zero leaves it to the space that is free when it starts.
	MaxStore int64
	// Mesh clusters the server with others, and needs Rights.
	Mesh *Mesh
	// System is where it listens and dials. Nil means the real one.
	System system.System
	// Log receives the server's warnings and errors, and its notices at the debug level.
	Log *slog.Logger
}

func (o Options) settings() (settings *server.Options, err error) {
	settings = &server.Options{
		Host:            "127.0.0.1",
		DontListen:      o.Listen == "",
		ClientAdvertise: o.Advertise,
		TLSConfig:       o.TLS,
		TLSTimeout:      client.ConnectTimeout.Seconds(),
		MaxPayload:      MaxPayload,
		WriteDeadline:   client.WriteTimeout,
		AuthTimeout:     client.ConnectTimeout.Seconds(),
		NoSigs:          true,
		NoSystemAccount: o.StoreDir == "" && o.Mesh == nil,
		JetStream:       o.StoreDir != "",
		StoreDir:        o.StoreDir,
		SyncAlways:      true,
	}
	settings.JetStreamMaxStore = o.MaxStore
	if o.Rights == nil {
		settings.Authorization = o.Token
	}
	if o.Listen != "" {
		if settings.Host, settings.Port, err = listener(o.Listen, o.Token, o.TLS); err != nil {
			return nil, err
		}
	}
	if o.Mesh != nil {
		err = o.Mesh.apply(settings)
	}
	return settings, err
}

// listener returns the host and port of an address on which it is safe to listen.
func listener(address, credential string, config *tls.Config) (host string, port int, err error) {
	numeric := address
	if port, ok := strings.CutPrefix(address, "localhost:"); ok {
		numeric = "127.0.0.1:" + port
	}
	addr, err := netip.ParseAddrPort(numeric)
	switch {
	case err != nil:
		return "", 0, fmt.Errorf("cannot listen on %q: give an IP address and a port, such as 127.0.0.1:4222", address)
	case !addr.Addr().IsLoopback() && config == nil:
		return "", 0, fmt.Errorf("cannot listen on %q without TLS: use a loopback address, such as 127.0.0.1", address)
	case credential == "":
		return "", 0, fmt.Errorf("cannot listen on %q without a credential: set a token", address)
	case addr.Port() == 0: // which to NATS means 4222
		return addr.Addr().String(), server.RANDOM_PORT, nil
	}
	return addr.Addr().String(), int(addr.Port()), nil
}
