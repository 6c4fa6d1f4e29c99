package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/spec"
)

// maxDecisions is how many of the autoscaler's decisions a topology keeps.
const maxDecisions = 20

// Scaling is what the autoscaler has decided and learnt about a topology. The bounds are in its spec.
type Scaling struct {
	// Revision is the cluster's revision when this last changed, and Request the latest change of bounds.
	Revision uint64     `json:"revision,omitempty"`
	Request  control.ID `json:"request,omitempty"`
	// Seen is the latest rebalance whose outcome the autoscaler has taken in.
	Seen   control.ID     `json:"seen,omitempty"`
	Memory advisor.Memory `json:"memory,omitzero"`
	// Changes counts the decisions that have changed the size. Decisions holds the latest, the oldest first.
	Changes   int                `json:"changes,omitempty"`
	Decisions []control.Decision `json:"decisions,omitempty"`
}

// SetBounds gives a topology other bounds, and has the autoscaler forget what it has learnt. Without bounds,
// the topology asks for no more than the width that it has, or is already growing to.
type SetBounds struct {
	ID      control.ID  `json:"id"`
	Request control.ID  `json:"request"`
	Bounds  spec.Bounds `json:"bounds"`
}

func (c SetBounds) apply(s *Cluster) bool {
	t := s.Topologies[c.ID]
	if !t.Live() || t.Scaling.Request == c.Request {
		return false
	}
	t.Spec.Bounds, t.Revision = c.Bounds, s.Revision
	t.Scaling.Revision, t.Scaling.Request, t.Scaling.Seen, t.Scaling.Memory = s.Revision, c.Request, t.Rebalance.ID, advisor.Memory{}
	if !c.Bounds.On() {
		t.Share.Asked = control.Width{}
		if t.Share.Next.Total() > t.Width().Total() {
			t.Share.Asked = t.Share.Next
		}
	}
	return true
}

// Scale carries out a decision of the autoscaler. One with a size is a [Rebalance].
type Scale struct {
	Step
	// After is the revision of the [Scaling] on which it was decided.
	After uint64 `json:"after"`
	// Action and Reason are empty if it only changes what is remembered or asked for.
	Action advisor.Action `json:"action,omitempty"`
	Reason string         `json:"reason,omitempty"`
	Size   *control.Size  `json:"size,omitempty"`
	Memory advisor.Memory `json:"memory,omitzero"`
	// Asks is the width that the topology asks for, if that is more than it gets.
	Asks control.Width `json:"asks,omitzero"`
	// Workers, unless it is 0, is the fewest workers from now on.
	Workers int `json:"workers,omitempty"`
}

// ownRequest starts the id of each rebalance that the autoscaler asks for.
const ownRequest = "autoscale-"

// Autoscaled reports whether t's latest rebalance was the autoscaler's.
func (t *Topology) Autoscaled() bool { return strings.HasPrefix(string(t.Rebalance.ID), ownRequest) }

func (c Scale) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || t.Scaling.Revision != c.After || !s.Steady(t) {
		return false
	}
	seen, decision := t.Rebalance.ID, control.Decision{At: c.At, Action: c.Action, Reason: c.Reason, Width: t.Width()}
	if c.Size != nil {
		if !(Rebalance{ID: t.ID, Request: control.ID(fmt.Sprint(ownRequest, s.Revision)), Size: c.Size}).apply(s) {
			return false
		}
		decision.Width, decision.Parallelism = control.Width{Workers: c.Size.Workers, Slots: c.Size.Slots}, t.changedBy(c.Size)
		t.Scaling.Changes++
	}
	if c.Action != "" {
		all := append(slices.Clip(t.Scaling.Decisions), decision)
		t.Scaling.Decisions = all[max(0, len(all)-maxDecisions):]
	}
	if t.Share.Asked = c.Asks; c.Asks.Total() <= decision.Total() {
		t.Share.Asked = control.Width{}
	}
	t.Spec.Bounds.Workers = cmp.Or(c.Workers, t.Spec.Bounds.Workers)
	t.Scaling.Revision, t.Scaling.Seen, t.Scaling.Memory, t.Revision = s.Revision, seen, c.Memory, s.Revision
	return true
}

// changedBy returns the parallelism of each component to which a size gives another.
func (t *Topology) changedBy(size *control.Size) (changed map[string]int) {
	for i, n := range size.Parallelism {
		if c := &t.Spec.Components[i]; c.Parallelism != n {
			if changed == nil {
				changed = map[string]int{}
			}
			changed[c.Name] = n
		}
	}
	return changed
}
