package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/system"
)

// ConnectCaller is [File.Connect] for asking ports. It also returns the id that the connection must use in its subjects.
//
// All callers share one credential, so that alone cannot keep them apart. Each connection therefore adds a random key to
// it, and the server grants it only the subjects of the key's hash. Whoever learns the id cannot derive the key.
func (f File) ConnectCaller(from system.System, name string) (conn *nats.Conn, id string, err error) {
	key := rand.Text()
	switch role := f.Role(); role {
	case Caller:
		f.Credential += Secret("." + key)
	case Full:
	default:
		return nil, "", fmt.Errorf("the cluster file holds a %s's credential, which may not ask ports; use a node's caller.json", role)
	}
	conn, err = f.connect(from, name)
	return conn, callerID(key), err
}

// splitCallerToken takes caller.MAC.KEY apart. Any other token is a credential with no key.
func splitCallerToken(token string) (credential Secret, key string) {
	if parts := strings.SplitN(token, ".", 3); len(parts) == 3 && parts[0] == string(Caller) {
		return Secret(parts[0] + "." + parts[1]), parts[2]
	}
	return Secret(token), ""
}

func callerID(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:16])
}
