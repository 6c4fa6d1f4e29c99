// Package access says how to reach a cluster and who may: the cluster file, credentials and their
// roles, and certificates.
package access

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/gale-stream/gale/internal/spec"
)

// Env is the variable that names the cluster file when no flag does.
const Env = "GALE_CLUSTER"

// ErrNoCluster is the error of [Load] when it has no path.
var ErrNoCluster = errors.New("no cluster is given; name its cluster.json with --cluster or " + Env)

// File is a cluster file. It refers to no other file, so a copy works on any machine.
type File struct {
	// NATS holds the URLs of the NATS servers. Any one that answers tells of the others.
	NATS []string `json:"nats"`
	// Ordered has them tried in order, and not at random.
	Ordered bool `json:"ordered,omitempty"`
	// HTTP is the base URL of the node that wrote the file.
	HTTP       string `json:"http,omitempty"`
	Credential Secret `json:"credential,omitempty"`
	// CA holds, as PEM, the certificates that vouch for the nodes. If it is set, TLS is used.
	CA string `json:"ca,omitempty"`
	// External is set if the NATS servers are the user's own. They see neither Credential nor CA.
	External *External `json:"external,omitempty"`
}

// format is the version of the cluster file that this code writes, and the highest that it reads.
const format = 1

// storedFile is a [File] on disk. One that gives no format has format 1.
type storedFile struct {
	Format uint `json:"format"`
	File
}

// External is what a NATS cluster that is not Gale's asks of a client. Any of it may be empty.
type External struct {
	// Password is a token if there is no User.
	User     string `json:"user,omitempty"`
	Password Secret `json:"password,omitempty"`
	// Creds is the text of a NATS .creds file.
	Creds Secret `json:"creds,omitempty"`
	// CA, Cert and Key are PEM.
	CA   string `json:"ca,omitempty"`
	Cert string `json:"cert,omitempty"`
	Key  Secret `json:"key,omitempty"`
}

// Load reads the cluster file at path, or if that is empty, the one that [Env] names.
func Load(path string) (File, error) {
	if path = cmp.Or(path, os.Getenv(Env)); path == "" {
		return File{}, ErrNoCluster
	}
	text, err := ReadSecret(path)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, fmt.Errorf("the cluster file: %w; that of 'gale dev' is there only while it runs", err)
	} else if err != nil {
		return File{}, fmt.Errorf("the cluster file: %w", err)
	}
	f, err := Read(strings.NewReader(string(text)))
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Read reads a cluster file to its end.
func Read(r io.Reader) (File, error) {
	var f storedFile
	data, err := readAll(r)
	if err == nil {
		err = json.Unmarshal(data, &f)
	}
	if f.Format > format { // whether or not the rest could be decoded
		return File{}, fmt.Errorf("the cluster file has format %d, and this program reads up to %d; upgrade it to the Gale that the cluster runs", f.Format, format)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok { // whose text quotes the file
		err = fmt.Errorf("it is not JSON at byte %d", syntax.Offset)
	}
	if err == nil {
		err = f.Validate()
	}
	if err != nil {
		return File{}, fmt.Errorf("not a usable cluster file: %w", err)
	}
	return f.File, nil
}

// Write saves the file so that only its owner can read it, and nobody sees half of it.
func (f File) Write(path string) error {
	data, err := json.MarshalIndent(storedFile{Format: format, File: f}, "", "  ")
	if err != nil {
		return err
	}
	return WritePrivate(path, append(data, '\n'))
}

// Validate checks that the file names servers, and would send no secret off the machine in clear.
func (f File) Validate() error {
	if len(f.NATS) == 0 {
		return errors.New(`it has no "nats" addresses`)
	}
	config, err := f.tls()
	if err != nil {
		return err
	}
	for i, address := range f.NATS {
		u, err := url.Parse(address)
		switch {
		case strings.Contains(address, "@"):
			return fmt.Errorf("NATS address %d holds a user or a password, which would show in logs; give them apart from it", i+1)
		case err != nil || u.Hostname() == "" || strings.Contains(address, ",") || u.Scheme != "nats" && u.Scheme != "tls":
			return fmt.Errorf("the NATS address %.80q is not of the form nats://HOST:PORT or tls://HOST:PORT", address)
		case config == nil && !IsLoopback(u.Hostname()):
			return fmt.Errorf("the NATS address %.80q is not on loopback, so it needs TLS: write tls://, or give a CA", address)
		}
	}
	return nil
}

// IsLoopback reports whether a host, without a port, can only be this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// Role returns the role that the file's credential claims.
func (f File) Role() Role { return f.Credential.claim().Role }

// ForWorker returns a file that reaches only the subjects of one submission. External servers know
// nothing of that, and grant a worker what they grant f.
func (f File) ForWorker(submission string) (File, error) {
	if !spec.ValidName(submission) {
		return File{}, fmt.Errorf("the submission's id %.80q is not allowed; %s", submission, spec.NameRule)
	}
	f.HTTP = ""
	return f.narrow(Grant{Role: Worker, Submission: submission})
}

// ForMonitor returns a file that can read the status and change nothing. It holds no credential
// for external servers, which would take it for a full one.
func (f File) ForMonitor() (File, error) {
	return f.withoutExternalSecrets().narrow(Grant{Role: Monitor})
}

// ForCaller returns a file that can ask ports and do nothing else. Like a monitor's, it holds no credential
// for external servers.
func (f File) ForCaller() (File, error) {
	f.HTTP = ""
	return f.withoutExternalSecrets().narrow(Grant{Role: Caller})
}

// ForResponder returns a file that can answer the requests to one topology's ports. External servers grant it
// what they grant f.
func (f File) ForResponder(topology string) (File, error) {
	if !spec.ValidName(topology) {
		return File{}, fmt.Errorf("the topology's name %.80q is not allowed; %s", topology, spec.NameRule)
	}
	f.HTTP = ""
	return f.narrow(Grant{Role: Responder, Topology: topology})
}

func (f File) withoutExternalSecrets() File {
	if f.External != nil {
		f.External = &External{CA: f.External.CA}
	}
	return f
}

func (f File) narrow(g Grant) (File, error) {
	if err := f.Require(); err != nil {
		return File{}, err
	}
	f.Credential = f.Credential.issue(g)
	return f, nil
}

// Require returns an error unless the file claims the [Full] role. It only spares the user a wait:
// the servers drop what a role may not send, and give no answer.
func (f File) Require() error {
	if role := f.Role(); role != Full {
		return fmt.Errorf("the cluster file holds a %s's credential, which may not do this; use a node's cluster.json", role)
	}
	return nil
}
