package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/spec"
)

// DefaultPort is the first of a node's ports, where an address names none.
const DefaultPort = 7420

// MaxNodes is the most nodes in a nimbus: five, and room to add before removing.
const MaxNodes = 7

// A node listens on four ports in a row.
const (
	peerPort = iota // raft, and joining
	clientPort
	routePort
	httpPort
	ports
)

// Config holds the settings of a node. It is a nimbus.Config whose files for external NATS have been read.
type Config struct {
	// Dir holds all that the node keeps.
	Dir string
	// Name is the node's name in the cluster. By default it is made from its address.
	Name string
	// Listen is an IP address, with or without the first port. If it is empty the node takes free
	// ports on loopback, and the same ones the next time if it can.
	Listen string
	// Advertise is the host, with or without the first port, at which others reach the node.
	Advertise string
	// Peers holds the advertised addresses of all nodes, this one included. A node with an empty Dir
	// joins their cluster. It founds one only if there are none, or if all answer and none has one.
	Peers []string
	// CredentialFile holds the cluster's credential. By default it is in Dir, and made if need be.
	CredentialFile string
	// TLSDir holds what [access.LoadIdentity] reads.
	TLSDir string
	// NATS holds the URLs of the user's own servers, which then take the place of the embedded ones.
	// External holds the credentials for them, and Replicas is how many of them keep each binary.
	NATS     []string
	External access.External
	Replicas int
	// Log may be nil.
	Log *slog.Logger
}

// address is where a node is found: its host and its first port.
type address struct {
	Host string `json:"host"`
	Port int    `json:"port"`
}

func (a address) at(offset int) string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port+offset)) }

func (a address) String() string { return a.at(peerPort) }

var hostName = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9])?$`)

// parseAddress reads HOST or HOST:PORT.
func parseAddress(text string, port int) (address, error) {
	a := address{Host: text, Port: port}
	if host, digits, err := net.SplitHostPort(text); err == nil && !strings.Contains(digits, "/") {
		a.Host = host
		a.Port, _ = strconv.Atoi(digits)
	} else if len(text) > 2 && text[0] == '[' && text[len(text)-1] == ']' {
		a.Host = text[1 : len(text)-1]
	}
	if ip, err := netip.ParseAddr(a.Host); err == nil && ip.Zone() == "" {
		a.Host = ip.String()
	} else if a.Host = strings.ToLower(a.Host); !hostName.MatchString(a.Host) {
		return a, fmt.Errorf("%.80q is not an address; write HOST or HOST:PORT", text)
	}
	if a.Port < 1 || a.Port > 65536-ports {
		return a, fmt.Errorf("the port of %.80q must be from 1 to %d, since a node takes %d in a row", text, 65536-ports, ports)
	}
	return a, nil
}

// layout holds the parsed addresses of a [Config]. The ports of listen and advertise are 0 if any will do.
type layout struct {
	listen, advertise address
	peers             []address // sorted
}

// Validate checks the settings against each other. It reads no file.
func (c *Config) Validate() error {
	_, err := c.layout()
	return err
}

func (c *Config) layout() (l layout, err error) {
	switch {
	case c.Dir == "":
		return l, errors.New("a node needs a folder; give --dir")
	case c.Name != "" && !spec.ValidName(c.Name):
		return l, fmt.Errorf("the name %.80q is not allowed; %s", c.Name, spec.NameRule)
	case len(c.Peers) > MaxNodes:
		return l, fmt.Errorf("there are %d peers, and the limit is %d", len(c.Peers), MaxNodes)
	case len(c.Peers) > 1 && c.CredentialFile == "":
		return l, errors.New("all nodes of a cluster need the same credential; give each a copy with --credential ('gale certs' makes one)")
	case c.Replicas < 0 || c.Replicas > maxReplicas:
		return l, fmt.Errorf("JetStream keeps 1 to %d replicas, not %d", maxReplicas, c.Replicas)
	case len(c.NATS) == 0 && (c.External != access.External{} || c.Replicas != 0):
		return l, errors.New("the other --nats flags need --nats-url")
	case c.External.Creds != "" && (c.External.User != "" || c.External.Password != ""):
		return l, errors.New("--nats-creds takes the place of --nats-user and --nats-password-file; give one or the other")
	case (c.External.Cert == "") != (c.External.Key == ""):
		return l, errors.New("--nats-cert and --nats-key need each other; give both")
	case c.Listen == "" && (c.Advertise != "" || len(c.Peers) > 0):
		return l, errors.New("--advertise and --peers need --listen")
	}
	if l.listen, l.advertise, err = c.own(); err != nil {
		return l, err
	}
	for _, text := range c.Peers {
		peer, err := parseAddress(text, DefaultPort)
		if err != nil {
			return l, fmt.Errorf("--peers: %w", err)
		}
		l.peers = append(l.peers, peer)
	}
	l.peers = distinct(l.peers)
	if len(l.peers) > 0 && !slices.Contains(l.peers, l.advertise) {
		return l, fmt.Errorf("--peers must list all nodes, and lacks this one, which is %s; see --advertise", l.advertise)
	}
	for _, a := range append([]address{l.listen, l.advertise}, l.peers...) {
		if c.TLSDir == "" && !access.IsLoopback(a.Host) {
			return l, fmt.Errorf("%s is not on loopback, so it needs TLS; make certificates with 'gale certs', and give --tls", a.Host)
		}
	}
	return l, nil
}

// own returns the node's two addresses.
func (c *Config) own() (listen, advertise address, err error) {
	if c.Listen == "" {
		return address{Host: "127.0.0.1"}, address{Host: "127.0.0.1"}, nil
	}
	if listen, err = parseAddress(c.Listen, DefaultPort); err != nil {
		return listen, advertise, fmt.Errorf("--listen: %w", err)
	}
	if advertise, err = parseAddress(cmp.Or(c.Advertise, listen.Host), listen.Port); err != nil {
		return listen, advertise, fmt.Errorf("--advertise: %w", err)
	}
	if listen.Host == "localhost" {
		listen.Host = "127.0.0.1"
	}
	if net.ParseIP(listen.Host) == nil {
		err = fmt.Errorf("--listen takes an IP address; give the name %s with --advertise", listen.Host)
	} else if net.ParseIP(advertise.Host).IsUnspecified() {
		err = fmt.Errorf("nobody can reach this node at %s; say where with --advertise", advertise.Host)
	}
	return listen, advertise, err
}

func distinct(all []address) []address {
	slices.SortFunc(all, func(a, b address) int { return cmp.Or(cmp.Compare(a.Host, b.Host), a.Port-b.Port) })
	return slices.Compact(all)
}

// freePort returns the first of enough free ports in a row, trying a preferred one first. It looks
// below the range that systems take outgoing connections' ports from.
func freePort(on system.System, host string, preferred int) (int, error) {
	var err error
	for port, try := preferred, 0; try < 100; port, try = 20000+ports*rand.IntN(3000), try+1 {
		if port == 0 {
			continue
		}
		if err = vacant(on, address{host, port}); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("no free ports were found: %w", err)
}

func vacant(on system.System, a address) error {
	for offset := range ports {
		l, err := on.Listen(a.at(offset))
		if err != nil {
			return err
		}
		defer func() { _ = l.Close() }()
	}
	return nil
}
