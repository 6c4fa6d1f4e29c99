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

// ErrRemoved is why a node stops when it finds that it is no longer a member.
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

// surveyAnew is survey on new connections, for a decision that a later survey cannot correct. An old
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

// enter founds or joins a cluster, if the node does not belong to one yet.
func (d *Daemon) enter(ctx context.Context) error {
	for d.record().Cluster == "" {
		waiting, err := d.tryEnter(ctx)
		if err != nil {
			return err
		}
		if waiting != nil {
			d.warn("the node is waiting to join a cluster", waiting)
			if !wait.For(ctx, fastPeriod) {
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
		g, err := d.call(ctx, p.at, hello{Join: &joinRequest{member: d.peering.self}})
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

// shouldFound reports whether the node is to found a cluster, or else what it waits for. If all
// nodes answer, agree on the list of peers, and have no cluster, exactly one of them founds it.
func shouldFound(self nodeID, peers []address, probes []probe) (bool, error) {
	if slices.ContainsFunc(probes, func(p probe) bool { return p.Cluster != "" }) {
		return false, errors.New("its peers have a cluster, and their leader has not admitted it yet")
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
		return false, fmt.Errorf("%s will found the cluster", first.name())
	}
	return true, nil
}

// watch surveys the other nodes once, and asks the leader for whatever this node needs to be a voter
// at its present address. It reports whether the node is such a voter.
func (d *Daemon) watch(ctx context.Context) (settled bool, err error) {
	r, members := d.record(), d.members()
	probes := d.survey(distinct(slices.Concat(addresses(members), r.Known, d.peers, []address{d.advertise})))
	up := map[nodeID]bool{}
	var leader probe
	for _, p := range probes {
		if _, refused := errors.AsType[refusal](p.err); refused {
			d.warn("a peer does not let this node in", p.err)
		}
		if up[p.From.ID] = p.Cluster == r.Cluster; up[p.From.ID] && p.Leads {
			leader = p
		}
	}
	d.up.Store(&up)
	d.migrated.Store(!slices.ContainsFunc(probes, func(p probe) bool { return up[p.From.ID] && p.Lone }))

	self := d.peering.self
	// It has caught up once its own log holds its admission.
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
	g, refused := d.call(ctx, leader.at, hello{Join: &joinRequest{member: self, Admitted: true}})
	if g.Removed {
		return false, ErrRemoved
	}
	if refused != nil && ctx.Err() == nil {
		d.warn("the leader does not take this node as a voter", refused)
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
