package nimbus

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/embedded"
	"github.com/gale-stream/gale/nimbus/internal/master"
	"github.com/gale-stream/gale/nimbus/internal/node"
)

// DefaultPort is the first of a node's four ports, where an address names none.
const DefaultPort = 7420

// Config holds the settings of a node. Only Dir is required, and gives a cluster of one node on loopback.
// Errors name each setting by its flag of the command gale nimbus.
type Config struct {
	// Dir is the folder for all that the node stores. It is made if it does not exist.
	Dir string
	// Name is the node's name in the cluster. By default it is made from the node's address.
	Name string
	// Listen is an IP address, with or without the first port. If it is empty, the node takes free
	// ports on loopback, and takes the same ports on its next start if it can.
	Listen string
	// Advertise is the host, with or without the first port, at which others reach the node. The
	// default is Listen.
	Advertise string
	// Peers holds the advertised addresses of all nodes, this one included. A node with an empty Dir
	// joins their cluster. A new cluster is founded only if all of them answer and none has a cluster.
	Peers []string
	// CredentialFile holds the credential that all nodes have in common. A single node needs none,
	// and makes one in Dir.
	CredentialFile string
	// TLSDir is a folder with ca.crt, tls.crt and tls.key, as gale certs makes it. It is required for
	// any address that is not on loopback.
	TLSDir string
	// NATS names your own NATS servers. By default each node has an embedded server.
	NATS ExternalNATS
	// Log is the node's log. By default nothing is logged.
	Log *slog.Logger
}

// ExternalNATS describes NATS servers that you run yourself. They must have JetStream.
type ExternalNATS struct {
	URLs []string
	// Replicas is how many servers keep each binary. The default is 3 if they are clustered.
	Replicas int
	// User and PasswordFile sign in to the servers. Without a user, the file holds a token.
	User, PasswordFile string
	// CredsFile is a NATS .creds file, to sign in with instead.
	CredsFile string
	// CAFile vouches for the servers' certificates. CertFile and KeyFile are the client's certificate and key.
	CAFile, CertFile, KeyFile string
}

func (e *ExternalNATS) read() (access.External, error) {
	x := access.External{User: e.User}
	err := errors.Join(
		readInto(&x.Password, e.PasswordFile, access.ReadSecret),
		readInto(&x.Creds, e.CredsFile, access.ReadSecret),
		readInto(&x.Key, e.KeyFile, access.ReadSecret),
		readInto(&x.CA, e.CAFile, os.ReadFile),
		readInto(&x.Cert, e.CertFile, os.ReadFile),
	)
	return x, err
}

func readInto[Text ~string, Data ~string | ~[]byte](text *Text, path string, read func(string) (Data, error)) error {
	if path == "" {
		return nil
	}
	data, err := read(path)
	*text = Text(data)
	return err
}

// Node is a running node of nimbus.
type Node struct {
	dir     string
	running interface {
		Done() <-chan struct{}
		Close() error
	}
}

// Start starts a node, and returns once its cluster takes submissions. It waits for the node's peers
// for as long as ctx lasts. After that ctx has no effect, and the node runs until it is closed.
// Settings that do not fit together are an [ErrInvalid].
func Start(ctx context.Context, cfg Config) (_ *Node, err error) {
	n := &Node{dir: cfg.Dir}
	if e, local := embedded.From(ctx); local {
		n.running, err = master.Start(master.Config{Dir: cfg.Dir, NoSync: true, Conn: e.Conn, Committed: e.Committed, Log: cfg.Log})
	} else {
		n.running, err = startNode(ctx, &cfg)
	}
	if err != nil {
		return nil, classify(ctx, err)
	}
	return n, nil
}

func startNode(ctx context.Context, cfg *Config) (*node.Daemon, error) {
	external, err := cfg.NATS.read()
	if err != nil {
		return nil, err
	}
	settings := node.Config{
		Dir: cfg.Dir, Name: cfg.Name, Listen: cfg.Listen, Advertise: cfg.Advertise, Peers: cfg.Peers,
		CredentialFile: cfg.CredentialFile, TLSDir: cfg.TLSDir,
		NATS: cfg.NATS.URLs, External: external, Replicas: cfg.NATS.Replicas, Log: cfg.Log,
	}
	if err := settings.Validate(); err != nil {
		return nil, mark(err, ErrInvalid)
	}
	return node.Start(ctx, settings)
}

// ClusterFile returns the path of the file by which clients and supervisors reach the cluster. It holds
// the cluster's addresses and its full credential. A copy works on any machine.
func (n *Node) ClusterFile() string { return filepath.Join(n.dir, node.ClusterFile) }

// MonitorFile returns the path of a cluster file whose credential can only read.
func (n *Node) MonitorFile() string { return filepath.Join(n.dir, node.MonitorFile) }

// CallerFile returns the path of a cluster file whose credential can only ask ports, as package service does.
func (n *Node) CallerFile() string { return filepath.Join(n.dir, node.CallerFile) }

// Done is closed when the node has stopped, because it was closed or could not go on.
func (n *Node) Done() <-chan struct{} { return n.running.Done() }

// Close hands the leadership over and stops the node, which remains a member of its cluster. If the
// node had stopped by itself, Close returns the reason, such as [ErrRemoved]. It may be called again.
func (n *Node) Close() error { return classify(context.Background(), n.running.Close()) }
