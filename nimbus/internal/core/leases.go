package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// leaseTicks is how many ticks after a grant its lease has surely lapsed. The first of them may come at once.
var leaseTicks = Ticks(control.LeaseTerm) + 1

// leases knows which workers may be running their tasks, also after they have been given up.
type leases struct {
	held map[control.WorkerID]*lease
	// inherited holds the names of the topologies to whose workers an earlier leader may have granted leases.
	inherited map[string]bool
	// asked holds each worker's latest request, until that is granted.
	asked map[control.WorkerID]control.LeaseRequest
}

type lease struct {
	topology string
	host     control.Host
	// granted is a tick.
	granted uint64
}

func newLeases(s *state.Cluster) leases {
	l := leases{held: map[control.WorkerID]*lease{}, inherited: map[string]bool{}, asked: map[control.WorkerID]control.LeaseRequest{}}
	for _, t := range s.Topologies {
		if t.Generation > 0 {
			l.inherited[t.Spec.Name] = true
		}
	}
	return l
}

// OnLeaseRequest takes a worker's request, which [View.Grants] answers.
func (v *View) OnLeaseRequest(s *state.Cluster, r control.LeaseRequest) {
	if r.Surrender {
		delete(v.leases.held, r.Worker)
		delete(v.leases.asked, r.Worker)
	} else if s.Worker(r.Worker) != nil {
		v.leases.asked[r.Worker], v.worker(r.Worker).heard = r, v.ticks
	}
}

// Grants returns the requests that can be granted now, and takes them to be. Only a node that is sure to lead may call it.
func (v *View) Grants(s *state.Cluster) (granted []control.LeaseRequest) {
	for id, r := range v.leases.asked {
		w := s.Worker(id)
		if w == nil {
			delete(v.leases.asked, id)
			continue
		}
		name := s.Topologies[id.Submission].Spec.Name
		if !r.Renewal && v.leases.held[id] == nil && v.fenced(s, name) {
			continue
		}
		if !v.reached(id, control.Done) {
			v.leases.held[id] = &lease{topology: name, host: w.Host, granted: v.ticks}
		}
		delete(v.leases.asked, id)
		granted = append(granted, r)
	}
	slices.SortFunc(granted, func(a, b control.LeaseRequest) int { return cmp.Compare(a.Worker.String(), b.Worker.String()) })
	return granted
}

// fenced reports whether a worker of a topology may still run although it has been given up.
func (v *View) fenced(s *state.Cluster, topology string) bool {
	for id, held := range v.leases.held {
		if held.topology == topology && s.Worker(id) == nil && !v.seenGone(id, held) {
			return true
		}
	}
	return v.leases.inherited[topology]
}

// seenGone reports whether a worker's supervisor has seen it end.
func (v *View) seenGone(id control.WorkerID, held *lease) bool {
	h := v.heartbeats[held.host.Name]
	return h != nil && h.Host == held.host && h.tick >= held.granted && !slices.Contains(h.alive, id)
}

// expire forgets the leases that have lapsed by a tick. A view begins at tick 1.
func (l *leases) expire(tick uint64) {
	maps.DeleteFunc(l.held, func(_ control.WorkerID, held *lease) bool { return tick >= held.granted+leaseTicks })
	if tick >= 1+leaseTicks {
		l.inherited = nil
	}
}
