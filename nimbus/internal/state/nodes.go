package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/observe/history"
)

// Nodes is what the leaders have seen of nimbus itself. It is kept so that each change is one event.
type Nodes struct {
	// Leader is the latest, and Term is raft's term in which it was elected.
	Leader string `json:"leader,omitempty"`
	Term   uint64 `json:"term,omitempty"`
	// Outages lists what is down.
	Outages []Outage `json:"outages,omitempty"`
}

// Outage is a node that is down or, with a Peer, the link between two nodes.
type Outage struct {
	Node string `json:"node"`
	Peer string `json:"peer,omitempty"`
}

// Lead is the first command of a leader.
type Lead struct {
	Node string `json:"node"`
	Term uint64 `json:"term"`
	// Led is when the node last heard of a leader. It is zero if it has heard of none since it started.
	Led time.Time `json:"led,omitzero"`
}

func (c Lead) apply(s *Cluster) bool {
	if s.Nodes.Term == c.Term {
		return false
	}
	s.Nodes.Leader, s.Nodes.Term = c.Node, c.Term
	return true
}

// smoothHandOver is less than any election takes, unless the leader has handed over.
const smoothHandOver = 400 * time.Millisecond

func (c Lead) events(s *Cluster, now time.Time) []history.Event {
	elected := history.Event{Kind: history.LeaderElected, Host: c.Node, Text: c.Node + " leads"}
	lost := history.Event{Kind: history.LeaderLost, Host: s.Nodes.Leader, At: c.Led, Text: "nimbus lost its leader " + s.Nodes.Leader}
	switch gap := now.Sub(c.Led); {
	case s.Nodes.Leader == "" || gap < smoothHandOver:
		return []history.Event{elected}
	case c.Led.IsZero():
		lost.Text += fmt.Sprintf(" at some time in the last %v", max(0, now.Sub(s.Changed)).Truncate(time.Second)+time.Second)
		elected.Text += ", having just started"
	default:
		elected.Text += fmt.Sprintf(", after %v with no leader", gap.Round(100*time.Millisecond))
	}
	return []history.Event{lost, elected}
}

// SetOutage notes that a node or a link has gone down, or that it no longer is.
type SetOutage struct {
	Outage
	Down bool `json:"down,omitempty"`
	// Removed says that the outage has ended because a node is no longer a member.
	Removed bool `json:"removed,omitempty"`
}

func (c SetOutage) apply(s *Cluster) bool {
	i := slices.Index(s.Nodes.Outages, c.Outage)
	switch {
	case c.Down == (i >= 0):
		return false
	case c.Down:
		s.Nodes.Outages = append(s.Nodes.Outages, c.Outage)
	default:
		s.Nodes.Outages = slices.Concat(s.Nodes.Outages[:i], s.Nodes.Outages[i+1:])
	}
	return true
}

func (c SetOutage) events() []history.Event {
	node, link := "the node "+c.Node, "the link between "+c.Node+" and "+c.Peer
	e := history.Event{Host: c.Node}
	switch {
	case c.Peer == "" && c.Down:
		e.Kind, e.Text = history.NodeDown, node+" does not answer the leader"
	case c.Peer == "" && c.Removed:
		e.Kind, e.Text = history.NodeRemoved, node+", which was down, has been removed"
	case c.Peer == "":
		e.Kind, e.Text = history.NodeUp, node+" answers again"
	case c.Down:
		e.Kind, e.Text = history.LinkDown, link+" is down"
	case c.Removed:
		return nil
	default:
		e.Kind, e.Text = history.LinkUp, link+" works again"
	}
	return []history.Event{e}
}
