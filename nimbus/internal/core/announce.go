package core

import (
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// Messages is what the leader has to send.
type Messages struct {
	Orders     []control.Orders
	Directives []Directive
	Statuses   []control.Status
	// Dismissed lists workers that are no longer part of their topology. Only a node that is sure to lead may
	// tell them so: a deposed leader does not know the workers that the new leader has started.
	Dismissed []control.WorkerID
}

// Directive is a directive with the worker that it is for.
type Directive struct {
	Worker control.WorkerID
	control.Directive
}

// Announce returns a message for everyone who is behind s, and takes the messages to have arrived. If one is
// lost, its receiver's next heartbeat or report shows that, and it is announced again. [Next] must have no
// command left.
func (v *View) Announce(s *state.Cluster, now time.Time) Messages {
	out := Messages{Dismissed: slices.DeleteFunc(v.dismissed, func(w control.WorkerID) bool { return s.Worker(w) != nil })}
	v.dismissed = nil
	if v.upToDate(s) {
		return out
	}
	topologies := s.OldestFirst()
	out.Orders = v.orders(s, topologies)
	for _, t := range topologies {
		if t.Revision > v.announced {
			out.Statuses = append(out.Statuses, v.Status(s, t, now))
		}
	}
	for t := range state.Generations(topologies) {
		out.Directives = append(out.Directives, v.directives(s, t)...)
	}
	v.announced, v.dirty = s.Revision, false
	return out
}

// upToDate reports whether nothing has happened since the latest announcement.
func (v *View) upToDate(s *state.Cluster) bool { return !v.dirty && v.announced == s.Revision }

// orders returns the orders for each supervisor that is behind.
func (v *View) orders(s *state.Cluster, topologies []*state.Topology) (all []control.Orders) {
	behind := map[string]*control.Orders{}
	for name, supervisor := range s.Supervisors {
		if h := v.heartbeats[name]; h != nil && h.Host == supervisor.Host && h.revision < supervisor.Revision {
			h.revision = supervisor.Revision
			behind[name] = &control.Orders{Host: supervisor.Host, Revision: supervisor.Revision, Released: supervisor.Leaving}
		}
	}
	for t := range state.Generations(topologies) {
		for i := range t.Workers {
			w := &t.Workers[i]
			if o := behind[w.Host.Name]; o != nil && o.Host == w.Host && !w.Vacant {
				o.Assignments, o.Released = append(o.Assignments, assignment(s, t, i)), false
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(behind)) {
		all = append(all, *behind[name])
	}
	return all
}

func assignment(s *state.Cluster, t *state.Topology, index int) control.Assignment {
	return control.Assignment{
		Worker: t.WorkerID(index), Slots: t.Slots, Workers: len(t.Workers), Placement: t.Placement, Standby: s.IsStandby(t),
		Classes: classes(t), Trial: t.Movement.TrialRound,
		Name: t.Spec.Name, Graph: t.Graph, Parallelism: control.SizeOf(&t.Spec).Parallelism,
		Incarnations: incarnations(t), Program: t.Program, Wait: t.Wait, From: s.CheckpointToLoad(t), Base: t.BaseEpoch,
		Fresh: t.Fresh, DropState: t.DropState, Rewound: t.Rewinds.Undid(t.Generation - 1),
	}
}

// classes returns the class of each of t's workers, or nil if no worker has one.
func classes(t *state.Topology) (classes []string) {
	for i := range t.Workers {
		classes = append(classes, t.Workers[i].Class)
	}
	if slices.Max(classes) == "" {
		return nil
	}
	return classes
}

func incarnations(t *state.Topology) []uint64 {
	incarnations := make([]uint64, len(t.Workers))
	for i := range t.Workers {
		incarnations[i] = t.Workers[i].Incarnation
	}
	return incarnations
}

// directives returns the directive for each of t's workers that is behind.
func (v *View) directives(s *state.Cluster, t *state.Topology) (directives []Directive) {
	d := control.Directive{
		Revision: t.Revision, Goal: v.goal(t), Paused: t.Paused, PausedApplications: t.PausedApplications,
		HandOver: t.Stage == state.HandingOver || t.Stage == state.FinalHandOver,
	}
	if t.Flowing() {
		d.Committed = t.Checkpoint.Epoch
		if t.Checkpoint.Epoch == t.BaseEpoch { // after a commit, all workers have started
			d.From = t.Checkpoint
		}
	} else {
		d.From, d.Final, d.Listen = s.CheckpointToLoad(t), !s.IsStandby(t), !t.Takeover.Listens.IsZero()
		d.Committed = d.From.Epoch
	}
	for i := range t.Workers {
		r := v.report(t.WorkerID(i))
		if r == nil || obeys(r, &d) && r.Mapped >= t.MappingsRevision {
			continue
		}
		if d.Incarnations == nil {
			d.Incarnations = incarnations(t)
		}
		r.Goal, r.Revision, r.Committed = max(r.Goal, d.Goal), max(r.Revision, d.Revision), max(r.Committed, d.Committed)
		directive := Directive{r.Worker, d}
		if r.Mapped < t.MappingsRevision {
			directive.Mappings, directive.Mapped, r.Mapped = t.Spec.Mappings(), t.MappingsRevision, t.MappingsRevision
		}
		directives = append(directives, directive)
	}
	return directives
}

// obeys reports whether a worker has heard all that a directive says.
func obeys(r *control.Report, d *control.Directive) bool {
	return r.Goal >= d.Goal && r.Revision >= d.Revision && r.Committed >= d.Committed && (!d.Final || !r.Succession.Following)
}

// goal returns what the workers of a placed topology are to do.
func (v *View) goal(t *state.Topology) control.Goal {
	switch {
	case !t.Takeover.Runs.IsZero():
		return control.Run
	case !t.Flowing():
		return control.Open
	case v.allReached(t, control.Done):
		return control.Conclude
	case t.Draining():
		return control.Drain
	default:
		return control.Run
	}
}
