package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// permitTicks is how many ticks after a grant its permit has surely lapsed. The first of them may come at once.
var permitTicks = Ticks(control.PermitTerm) + 1

// permits knows which workers may be running their tasks, also after they have been given up.
type permits struct {
	held map[control.WorkerID]*permit
	// inherited holds the names of the topologies to whose workers an earlier leader may have granted permits.
	inherited map[string]bool
	// asked holds each worker's latest request, until that is granted in full.
	asked map[control.WorkerID]*request
}

type request struct {
	control.PermitRequest
	answered bool
}

// Grant is a grant with the worker that it is for.
type Grant struct {
	Worker control.WorkerID
	control.PermitGrant
}

type permit struct {
	topology string
	host     control.Host
	// granted is a tick.
	granted uint64
}

func newPermits(s *state.Cluster) permits {
	l := permits{held: map[control.WorkerID]*permit{}, inherited: map[string]bool{}, asked: map[control.WorkerID]*request{}}
	for _, t := range s.Topologies {
		if t.Generation > 0 {
			l.inherited[t.Spec.Name] = true
		}
	}
	return l
}

// OnPermitRequest takes a worker's request, which [View.Grants] answers.
func (v *View) OnPermitRequest(s *state.Cluster, r control.PermitRequest) {
	if r.Surrender {
		delete(v.permits.held, r.Worker)
		delete(v.permits.asked, r.Worker)
	} else if s.Worker(r.Worker) != nil {
		v.permits.asked[r.Worker] = &request{PermitRequest: r}
		if r.Run {
			v.worker(r.Worker).heard = v.ticks
		}
	}
}

// Grants returns what can be granted now, and takes it to be. Only a node that is sure to lead may send the grants.
func (v *View) Grants(s *state.Cluster) (grants []Grant) {
	for id, r := range v.permits.asked {
		w := s.Worker(id)
		if w == nil {
			delete(v.permits.asked, id)
			continue
		}
		name := s.Topologies[id.Submission].Spec.Name
		runs := r.Run && (r.Renewal || v.permits.held[id] != nil || !v.fenced(s, name))
		if runs && !v.reached(id, control.Done) {
			v.permits.held[id] = &permit{topology: name, host: w.Host, granted: v.ticks}
		}
		if runs || !r.answered {
			grants = append(grants, Grant{id, control.PermitGrant{At: r.At, Run: runs}})
		}
		r.answered = true
		if runs == r.Run {
			delete(v.permits.asked, id)
		}
	}
	slices.SortFunc(grants, func(a, b Grant) int { return cmp.Compare(a.Worker.String(), b.Worker.String()) })
	return grants
}

// fenced reports whether a worker of a topology may still run although it has been given up.
func (v *View) fenced(s *state.Cluster, topology string) bool {
	for id, held := range v.permits.held {
		if held.topology == topology && s.Worker(id) == nil && !v.seenGone(id, held) {
			return true
		}
	}
	return v.permits.inherited[topology]
}

// seenGone reports whether a worker's supervisor has seen it end.
func (v *View) seenGone(id control.WorkerID, held *permit) bool {
	h := v.heartbeats[held.host.Name]
	return h != nil && h.Host == held.host && h.tick >= held.granted && !slices.Contains(h.alive, id)
}

// expire forgets the permits that have lapsed by a tick. A view begins at tick 1.
func (l *permits) expire(tick uint64) {
	maps.DeleteFunc(l.held, func(_ control.WorkerID, held *permit) bool { return tick >= held.granted+permitTicks })
	if tick >= 1+permitTicks {
		l.inherited = nil
	}
}
