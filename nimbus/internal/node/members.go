package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control/roster"
)

// joinRequest asks the leader to make a member as described: to admit a node, to give it a vote,
// or to note its new address.
type joinRequest struct {
	member
	// Admitted is set by a node that has been a member.
	Admitted bool `json:"admitted,omitempty"`
}

// members returns raft's latest configuration, in the order of names.
func (d *Daemon) members() (members []member) {
	r := d.raft.Load()
	if r == nil {
		return nil
	}
	for _, s := range r.GetConfiguration().Configuration().Servers {
		if m, err := parseMember(s.Address); err == nil {
			m.Voter = s.Suffrage == raft.Voter
			members = append(members, m)
		}
	}
	slices.SortFunc(members, byName)
	return members
}

func (d *Daemon) leads() bool {
	r := d.raft.Load()
	return r != nil && r.State() == raft.Leader
}

// holdMembership keeps others from changing the members until release is called.
func (d *Daemon) holdMembership() (release func()) {
	d.membership <- struct{}{}
	return func() { <-d.membership }
}

// asLeader calls f with the members, which nothing else changes meanwhile, if this node leads.
func (d *Daemon) asLeader(f func(r *raft.Raft, members []member) error) error {
	defer d.holdMembership()()
	if !d.leads() {
		return raft.ErrNotLeader
	}
	r := d.raft.Load()
	if err := r.Barrier(helloTimeout).Error(); err != nil {
		return err
	}
	return f(r, d.members())
}

// greet answers another node. If a join request fails for the moment, the greeting leaves the asking node
// out of the members, or does not claim the leadership.
func (d *Daemon) greet(h hello) greeting {
	var err error
	if h.Join != nil {
		err = d.asLeader(func(r *raft.Raft, members []member) error { return d.admit(r, members, *h.Join) })
	}
	if _, refused := errors.AsType[refusal](err); refused {
		return greeting{Refusal: err.Error()}
	}
	return greeting{
		Removed: errors.Is(err, ErrRemoved), From: d.peering.self, Cluster: d.record().Cluster, Peers: d.peers,
		Leads: err == nil && d.leads(), Members: d.members(), Lone: exists(filepath.Join(d.cfg.Dir, loneDir)),
	}
}

func (d *Daemon) admit(r *raft.Raft, members []member, a joinRequest) error {
	id, at := raft.ServerID(a.ID), a.raftAddress()
	if _, err := parseMember(at); err != nil || !a.ID.valid() {
		return refusal{errors.New("its name or address is not allowed")}
	}
	if slices.ContainsFunc(members, func(m member) bool { return m.ID == a.ID }) {
		if a.Voter {
			return r.AddVoter(id, at, 0, helloTimeout).Error()
		}
		return r.AddNonvoter(id, at, 0, helloTimeout).Error() // which leaves a voter its vote
	}
	if a.Admitted {
		return ErrRemoved
	}
	left := len(members)
	for _, old := range members {
		if old.ID.name() != a.ID.name() && old.Address != a.Address {
			continue
		}
		if d.surveyAnew([]address{old.Address})[0].From.ID == old.ID {
			return refusal{fmt.Errorf("the node %s is running at %s; give this one another --name and address, and an empty folder", old.ID.name(), old.Address)}
		}
		d.log.Warn("a node with an empty folder replaces a member", "node", old.ID.name())
		if err := r.RemoveServer(raft.ServerID(old.ID), 0, helloTimeout).Error(); err != nil {
			return err
		}
		left--
	}
	if left >= MaxNodes {
		return refusal{fmt.Errorf("the cluster has %d nodes, which is the limit", left)}
	}
	d.log.Info("a node is joining", "node", a.ID.name(), "address", a.Address.String())
	return r.AddNonvoter(id, at, 0, helloTimeout).Error()
}

// remove takes a node out of the cluster, JetStream included. After an error the client has to ask again.
func (d *Daemon) remove(ctx context.Context, name string) (answer roster.Removal, err error) {
	err = d.asLeader(func(r *raft.Raft, members []member) error {
		i := slices.IndexFunc(members, func(m member) bool { return m.ID.name() == name })
		if i < 0 {
			return nil
		}
		gone := members[i]
		rest := slices.Delete(members, i, i+1)
		if answer.Refusal = d.whyNeeded(gone, rest); answer.Refusal != "" {
			return nil
		}
		if gone.ID == d.peering.self.ID {
			return errors.Join(raft.ErrNotLeader, d.handOver())
		}
		d.log.Info("removing a node", "node", name)
		return r.RemoveServer(raft.ServerID(gone.ID), 0, helloTimeout).Error()
	})
	if err != nil || answer.Refusal != "" {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*period)
	defer cancel()
	for d.changing() {
		if !wait.For(ctx, fastPeriod) {
			return answer, ctx.Err()
		}
	}
	if !d.leads() {
		err = raft.ErrNotLeader
	}
	return answer, err
}

// whyNeeded returns why the cluster cannot do without a member, or "".
func (d *Daemon) whyNeeded(gone member, rest []member) string {
	if !gone.Voter {
		return ""
	}
	if voters(rest) < 2 {
		return "a cluster cannot shrink below two nodes; add another first"
	}
	up := 0
	for _, p := range d.surveyAnew(addresses(rest)) {
		if slices.ContainsFunc(rest, func(m member) bool { return m.Voter && m.ID == p.From.ID }) {
			up++
		}
	}
	if up <= voters(rest)/2 {
		return fmt.Sprintf("without %s only %d of %d nodes would be up, which is no quorum; remove those that are down first", gone.ID.name(), up, voters(rest))
	}
	return ""
}

// handOver makes a node that is up the leader, if this one leads. Left to itself, raft may choose
// one that is down.
func (d *Daemon) handOver() (err error) {
	up := *d.up.Load()
	for _, m := range d.members() {
		if d.leads() && m.Voter && up[m.ID] && m.ID != d.peering.self.ID {
			err = d.raft.Load().LeadershipTransferToServer(raft.ServerID(m.ID), m.raftAddress()).Error()
			if err == nil {
				d.log.Info("handed the leadership over", "to", m.ID.name())
				return nil
			}
		}
	}
	return err
}

// view returns the cluster as this node sees it.
func (d *Daemon) view() roster.View {
	v := d.roll()
	v.Leader, v.Copies, v.Changing = nodeID(d.leader()).name(), d.copies(), d.changing()
	return v
}

// roll returns the part of the view that says which nodes and links are up. It has no nodes until raft runs.
func (d *Daemon) roll() roster.View {
	v := roster.View{From: d.peering.self.ID.name(), LinksDown: *d.linksDown.Load()}
	up := *d.up.Load()
	for _, m := range d.members() {
		v.Nodes = append(v.Nodes, roster.Node{Name: m.ID.name(), Address: m.Address.String(), Voter: m.Voter, Up: up[m.ID]})
	}
	return v
}
