package access

import (
	"slices"

	"github.com/gale-stream/gale/internal/wire/broker/client"
)

// MonitorInbox is the prefix of the only subjects on which a monitor gets answers.
const MonitorInbox = "_INBOX.monitor"

// inbox returns the prefix of the subjects on which the holder gets replies. Each role has its own,
// so that none overhears the replies to another.
func (g Grant) inbox() string {
	switch g.Role {
	case Worker:
		return "gale.run." + g.Submission + ".inbox"
	case Monitor:
		return MonitorInbox
	}
	return "_INBOX.full"
}

// Rights returns the subjects that a token opens in the cluster whose own credential is s.
//
// NATS does not check the subject that a message names for its reply. So whoever answers on a
// subject that is listed here must not reply to just any.
func (s Secret) Rights(token string) (client.Rights, bool) {
	credential, key := splitCallerToken(token)
	g, ok := s.Check(credential)
	rights, known := g.rights(key)
	if !known {
		return client.Rights{}, false
	}
	rights.Subscribe = append(slices.Clip(rights.Subscribe), client.AllClearSubject)
	return rights, ok
}

// rights returns what is particular to the grant's role. Only a caller has a key.
func (g Grant) rights(key string) (_ client.Rights, known bool) {
	switch g.Role {
	case Full:
		return client.Rights{Publish: []string{">"}, Subscribe: []string{">"}}, true
	case Monitor:
		return client.Rights{
			Publish:   []string{"gale.nimbus.status", "gale.nimbus.list", "gale.nimbus.history", "gale.nimbus.events", "gale.nimbus.story", "gale.node.view"},
			Subscribe: []string{g.inbox() + ".>"},
		}, true
	case Worker:
		own := []string{"gale.run." + g.Submission + ".>"}
		return client.Rights{Publish: own, Subscribe: own}, true
	case Caller:
		id := callerID(key)
		return client.Rights{
			Publish:   []string{"gale.ask.*.*." + id, "gale.ask.*.*." + id + ".cancel"},
			Subscribe: []string{"gale.answer." + id + ".>"},
		}, key != ""
	case Responder:
		return client.Rights{
			Publish:   []string{"gale.answer.*." + g.Topology + ".*"},
			Subscribe: []string{"gale.ask." + g.Topology + ".>"},
		}, true
	}
	return client.Rights{}, false
}
