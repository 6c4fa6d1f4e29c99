package access

import (
	"crypto/hmac"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Pass stands in for a credential in a browser, for a time. It opens only HTTP, and does not lead
// back to the credential.
type Pass struct {
	// Link is set for the pass in a sign-in link, which alone can be exchanged for another.
	Link    bool
	Role    Role
	Expires time.Time
}

// Sign returns the pass as KIND.ROLE.EXPIRY.MAC. It is signed with the credential of its role, so s
// must be that one, or the cluster's own.
func (s Secret) Sign(p Pass) Secret {
	if s.claim().Role != p.Role {
		s = s.issue(Grant{Role: p.Role})
	}
	kind := "session"
	if p.Link {
		kind = "link"
	}
	claim := fmt.Sprintf("%s.%s.%d", kind, p.Role, p.Expires.Unix())
	return Secret(claim) + "." + s.Derive(claim)
}

// CheckPass returns the pass that a token is, expired or not, in the cluster whose own credential is s.
func (s Secret) CheckPass(token Secret) (Pass, bool) {
	parts := strings.SplitN(string(token), ".", 4)
	if s == "" || len(parts) < 4 {
		return Pass{}, false
	}
	expires, err := strconv.ParseInt(parts[2], 10, 64)
	p := Pass{Link: parts[0] == "link", Role: Role(parts[1]), Expires: time.Unix(expires, 0)}
	if err != nil || (p.Role != Full && p.Role != Monitor) || !hmac.Equal([]byte(token), []byte(s.Sign(p))) {
		return Pass{}, false
	}
	return p, true
}
