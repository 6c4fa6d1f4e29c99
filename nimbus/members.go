package nimbus

import (
	"context"

	"github.com/gale-stream/gale/internal/control/roster"
)

// Membership lists the nodes of nimbus, as one of them sees them.
type Membership struct {
	// From is the node that answered. Leader is empty if that node knows of no leader.
	From   string   `json:"from"`
	Leader string   `json:"leader"`
	Nodes  []Member `json:"nodes"`
	// LinksDown lists the pairs of nodes that cannot send each other messages, one way or both.
	LinksDown [][2]string `json:"links_down,omitempty"`
	// Copies is how many up-to-date replicas the cluster's store has, or 0 if that is not known.
	Copies int `json:"copies"`
	// Changing is set until the store has caught up with the latest change of nodes.
	Changing bool `json:"changing"`
}

// Member is one node of nimbus.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Voter is false while the node is joining.
	Voter bool `json:"voter"`
	// Up is set if the node answered when it was last asked. Nodes ask each other every second.
	Up bool `json:"up"`
}

// Nodes returns the nodes of nimbus. It needs no leader: if there is none, it returns both the nodes
// and an [ErrUnavailable] that says which are missing.
func (c *Client) Nodes(ctx context.Context) (*Membership, error) {
	var v roster.View
	var err error
	for range 3 {
		if v, err = roster.Ask(ctx, c.session.Conn); err == nil {
			break
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, mark(err, ErrUnavailable)
	}
	m := &Membership{From: v.From, Leader: v.Leader, Copies: v.Copies, Changing: v.Changing}
	for _, n := range v.Nodes {
		m.Nodes = append(m.Nodes, Member(n))
	}
	for _, link := range v.LinksDown {
		m.LinksDown = append(m.LinksDown, link)
	}
	return m, mark(v.Err(), ErrUnavailable)
}

// RemoveNode takes a node out of the cluster for good. If that node is running, it stops with
// [ErrRemoved]. A removal that would leave fewer than two nodes, or no quorum, is an [ErrRefused].
func (c *Client) RemoveNode(ctx context.Context, name string) error {
	if c.readOnly != nil {
		return c.readOnly
	}
	_, err := ask(ctx, c, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, roster.Remove(ctx, c.session.Conn, name)
	})
	return err
}
