package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/base/wait"
)

// ErrRemoved is why a node stops when it finds that it is a member no longer.
var ErrRemoved = errors.New("this node was removed from its cluster; to have it join anew, empty its folder")

// probeTimeout is how long a node may take to answer before it counts as down.
const probeTimeout = 2 * time.Second

// probe is the result of calling one address.
type probe struct {
	at address
	greeting
	err error
}

// survey calls all the addresses at once. It cannot be cut short, or a node that is stopping would take
// the others for down, and hand its leadership to none.
func (d *Daemon) survey(all []address) []probe {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	probes := make([]probe, len(all))
	var calls sync.WaitGroup
	for i, at := range all {
		calls.Go(func() {
			probes[i].at = at
			probes[i].greeting, probes[i].err = d.call(ctx, at, hello{})
		})
	}
	calls.Wait()
	return probes
}

// surveyAnew is survey on new connections, for a decision that a later look cannot correct. An old
// connection may have died unnoticed while its peer lives.
func (d *Daemon) surveyAnew(all []address) []probe {
	for _, at := range all {
		d.peering.putIdle(at, nil)
	}
	return d.survey(all)
}

func (d *Daemon) call(ctx context.Context, at address, h hello) (greeting, error) {
	if at == d.advertise { // which may not lead here from inside a container
		return d.greet(h), nil
	}
	return d.peering.call(ctx, at, h)
}

// enter gives a node that has no cluster one, by founding it or by being admitted to it.
func (d *Daemon) enter(ctx context.Context) error {
	for d.record().Cluster == "" {
		waiting, err := d.tryEnter(ctx)
		if err != nil {
			return err
		}
		if waiting != nil {
			d.note("the node is waiting to join a cluster", waiting)
			if !wait.For(ctx, hurry) {
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

// tryEnter returns what the node has to wait for, or why waiting will not help.
func (d *Daemon) tryEnter(ctx context.Context) (waiting, err error) {
	probes := d.survey(d.peers)
	found, waiting := shouldFound(d.record().ID, d.peers, probes)
	if found {
		d.log.Info("founding a new cluster")
		return nil, d.update(func(r *record) {
			r.Cluster, r.Founder, r.Meshed = rand.Text(), true, len(d.peers) > 1
		})
	}
	var more []address
	for _, p := range probes {
		more = append(more, addresses(p.Members)...)
	}
	for _, p := range d.survey(distinct(more)) {
		if !p.Leads {
			continue
		}
		g, err := d.call(ctx, p.at, hello{Join: &application{member: d.peering.self}})
		if _, final := errors.AsType[refusal](err); final {
			return nil, err
		}
		if err == nil && slices.Contains(g.Members, d.peering.self) && g.Leads {
			d.log.Info("joining the cluster", "leader", g.From.ID.name())
			return nil, d.update(func(r *record) { r.Cluster, r.Meshed, r.Known = g.Cluster, true, addresses(g.Members) })
		}
	}
	return waiting, nil
}

// shouldFound reports whether the node is to found a cluster, or else what it waits for. Of nodes
// that all answer, agree on who they are, and have no cluster, exactly one is to.
func shouldFound(self nodeID, peers []address, probes []probe) (bool, error) {
	if slices.ContainsFunc(probes, func(p probe) bool { return p.Cluster != "" }) {
		return false, errors.New("its peers have one, and their leader has not admitted it yet")
	}
	first := self
	for _, p := range probes {
		if p.err != nil {
			return false, fmt.Errorf("a new cluster needs all its nodes, and %s does not answer: %w", p.at, p.err)
		}
		if !slices.Equal(p.Peers, peers) {
			return false, fmt.Errorf("the node at %s has other --peers: %v", p.at, p.Peers)
		}
		first = min(first, p.From.ID)
	}
	if first != self {
		return false, fmt.Errorf("%s is to found it", first.name())
	}
	return true, nil
}

// watch looks at the other nodes once, and does what this one needs to be a voter at its address.
// It reports whether it is one.
func (d *Daemon) watch(ctx context.Context) (settled bool, err error) {
	r, members := d.record(), d.members()
	probes := d.survey(distinct(slices.Concat(addresses(members), r.Known, d.peers, []address{d.advertise})))
	up := map[nodeID]bool{}
	var leader probe
	for _, p := range probes {
		if _, refused := errors.AsType[refusal](p.err); refused {
			d.note("a peer does not let this node in", p.err)
		}
		if up[p.From.ID] = p.Cluster == r.Cluster; up[p.From.ID] && p.Leads {
			leader = p
		}
	}
	d.up.Store(&up)
	d.carried.Store(!slices.ContainsFunc(probes, func(p probe) bool { return up[p.From.ID] && p.Lone }))

	self := d.peering.self
	// It has caught up once its own log tells of its admission.
	self.Voter = slices.ContainsFunc(members, func(m member) bool { return m.ID == self.ID })
	err = d.update(func(r *record) {
		r.Voted = r.Voted || self.Voter
		if self.Voter {
			r.Known = addresses(members)
		}
	})
	if err != nil || !leader.Leads {
		return false, err
	}
	if slices.Contains(leader.Members, self) {
		return self.Voter, nil
	}
	g, refused := d.call(ctx, leader.at, hello{Join: &application{member: self, Admitted: true}})
	if g.Removed {
		return false, ErrRemoved
	}
	if refused != nil && ctx.Err() == nil {
		d.note("the leader does not take this node as a voter", refused)
	}
	return false, nil
}

func addresses(members []member) []address {
	all := make([]address, len(members))
	for i, m := range members {
		all[i] = m.Address
	}
	return distinct(all)
}

func voters(members []member) (n int) {
	for _, m := range members {
		if m.Voter {
			n++
		}
	}
	return n
}

func byName(a, b member) int { return cmp.Compare(a.ID, b.ID) }
