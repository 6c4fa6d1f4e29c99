package access

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/gale-stream/gale/internal/spec"
)

// Secret is text that is kept out of logs and errors: formatting it shows nothing.
type Secret string

// Format implements [fmt.Formatter].
func (Secret) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[secret]") }

// Role is what a credential may do.
type Role string

// The roles. The credentials of all but Full are derived from the cluster's own, so every node can
// check them with no state, and none leads back to it.
const (
	// Full may do anything.
	Full Role = "full"
	// Monitor may read the status.
	Monitor Role = "monitor"
	// Worker may use the subjects of one submission.
	Worker Role = "worker"
	// Caller may send requests to any topology's ports, and receive the answers to its own.
	Caller Role = "caller"
	// Responder may answer the requests to one topology's ports. A worker has it beside its own credential.
	Responder Role = "responder"
)

// Grant is what a credential stands for.
type Grant struct {
	Role Role
	// Submission is set for a Worker, and Topology for a Responder.
	Submission, Topology string
}

var fullCredential = regexp.MustCompile(`^[A-Za-z0-9+/=_-]{26,256}$`)

// Derive returns a secret for one purpose, which tells nothing of s or of those for other purposes.
func (s Secret) Derive(purpose string) Secret {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte(purpose))
	return Secret(hex.EncodeToString(mac.Sum(nil)))
}

// issue returns the credential of a grant: s itself, monitor.MAC, caller.MAC, worker.SUBMISSION.MAC or
// responder.TOPOLOGY.MAC.
func (s Secret) issue(g Grant) Secret {
	claim := string(g.Role)
	switch g.Role {
	case Full:
		return s
	case Worker:
		claim += "." + g.Submission
	case Responder:
		claim += "." + g.Topology
	}
	return Secret(claim) + "." + s.Derive(claim)
}

// claim returns the grant that a credential says it is, true or not.
func (s Secret) claim() Grant {
	switch parts := strings.SplitN(string(s), ".", 4); {
	case len(parts) == 2 && (parts[0] == string(Monitor) || parts[0] == string(Caller)):
		return Grant{Role: Role(parts[0])}
	case len(parts) == 3 && parts[0] == string(Worker) && spec.ValidName(parts[1]):
		return Grant{Role: Worker, Submission: parts[1]}
	case len(parts) == 3 && parts[0] == string(Responder) && spec.ValidName(parts[1]):
		return Grant{Role: Responder, Topology: parts[1]}
	}
	return Grant{Role: Full}
}

// Check returns what a credential may do in the cluster whose own credential is s.
func (s Secret) Check(credential Secret) (Grant, bool) {
	g := credential.claim()
	if s == "" || !hmac.Equal([]byte(credential), []byte(s.issue(g))) {
		return Grant{}, false
	}
	return g, true
}

// NewCredential returns the credential of a new cluster.
func NewCredential() Secret { return Secret(rand.Text() + rand.Text()) }

// ReadCredential reads a cluster's credential from a file that holds nothing else.
func ReadCredential(path string) (Secret, error) {
	s, err := ReadSecret(path)
	if err == nil && !fullCredential.MatchString(string(s)) {
		return "", fmt.Errorf("%s is not a credential: it must hold 26 to 256 random letters and digits, and nothing else", path)
	}
	return s, err
}

// EnsureCredential reads a credential, which it first makes if its file does not exist.
func EnsureCredential(path string) (Secret, error) {
	s, err := ReadCredential(path)
	if errors.Is(err, fs.ErrNotExist) {
		s = NewCredential()
		err = WritePrivate(path, []byte(s+"\n"))
	}
	return s, err
}
