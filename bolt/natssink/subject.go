package natssink

import (
	"fmt"
	"strings"
)

// maxSubject is well within the server's default limit on a line of its protocol, past which it
// closes the connection.
const maxSubject = 2048

func checkSubject(subject string) error {
	if len(subject) > maxSubject {
		return fmt.Errorf("the sink's Subject has %d bytes, and the limit is %d", len(subject), maxSubject)
	}
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" || token == "*" || token == ">" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' }) {
			return fmt.Errorf("the sink's Subject %q must be tokens between dots, with no spaces or wildcards", subject)
		}
	}
	return nil
}

// extend appends tokens to a subject, so that no text of theirs is taken for syntax.
func extend(subject string, tokens []string) string {
	b := []byte(subject)
	for _, token := range tokens {
		if b = append(b, '.'); token == "" {
			b = append(b, '%')
		}
		for _, c := range []byte(token) {
			if c <= ' ' || strings.IndexByte(".*>%\x7f", c) >= 0 {
				b = fmt.Appendf(b, "%%%02X", c)
			} else {
				b = append(b, c)
			}
		}
	}
	return string(b)
}
