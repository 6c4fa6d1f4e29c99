package access

import "github.com/gale-stream/gale/internal/wire/broker"

// inbox returns the prefix of the subjects on which the holder gets replies. Each role has its own,
// so that none overhears the replies to another.
func (g Grant) inbox() string {
	switch g.Role {
	case Worker:
		return "gale.run." + g.Submission + ".inbox"
	case Monitor:
		return "_INBOX.monitor"
	}
	return "_INBOX.full"
}

// Rights returns the subjects that a token opens in the cluster whose own credential is s.
//
// NATS does not check the subject that a message names for its reply. So whoever answers on a
// subject that is listed here must not reply to just any.
func (s Secret) Rights(token string) (broker.Rights, bool) {
	g, ok := s.Check(Secret(token))
	switch g.Role {
	case Full:
		return broker.Rights{Publish: []string{">"}, Subscribe: []string{">"}}, ok
	case Monitor:
		return broker.Rights{
			Publish:   []string{"gale.nimbus.status", "gale.nimbus.list", "gale.node.view"},
			Subscribe: []string{g.inbox() + ".>", "gale.run.*.status"},
		}, ok
	case Worker:
		own := []string{"gale.run." + g.Submission + ".>"}
		return broker.Rights{Publish: own, Subscribe: own}, ok
	}
	return broker.Rights{}, false
}
