package core

import (
	"maps"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
)

// News is what the leader has to send.
type News struct {
	Orders     []control.Orders
	Directives []Directive
	Statuses   []control.Status
	// Dismissed lists workers that have no place. Only a node that is sure to lead may tell them
	// so: a deposed one does not know the workers of its successor.
	Dismissed []control.WorkerID
}

// Directive is one with its addressee.
type Directive struct {
	Worker control.WorkerID
	control.Directive
}

// Announce returns a message for everyone who is behind s, and takes them to have arrived. If one
// is lost, its addressee's next heartbeat shows that, and it is announced again. [Next] must have
// no command left.
func (v *View) Announce(s *State, now time.Time) News {
	news := News{Dismissed: slices.DeleteFunc(v.dismissed, func(w control.WorkerID) bool { return s.place(w) != nil })}
	v.dismissed = nil
	if v.calm(s) {
		return news
	}
	topologies := s.oldestFirst()
	news.Orders = v.orders(s, topologies)
	for _, t := range topologies {
		if t.Revision > v.announced {
			news.Statuses = append(news.Statuses, v.Status(s, t, now))
		}
		if t.active() {
			news.Directives = append(news.Directives, v.directives(t)...)
		}
	}
	v.announced, v.stirred = s.Revision, false
	return news
}

// calm reports whether nothing has happened since the latest announcement.
func (v *View) calm(s *State) bool { return !v.stirred && v.announced == s.Revision }

func (v *View) orders(s *State, topologies []*Topology) (all []control.Orders) {
	behind := map[string]*control.Orders{}
	for name, supervisor := range s.Supervisors {
		if h := v.heartbeats[name]; h != nil && h.Host == supervisor.Host && h.revision < supervisor.Revision {
			h.revision = supervisor.Revision
			behind[name] = &control.Orders{Host: supervisor.Host, Revision: supervisor.Revision, Released: supervisor.Leaving}
		}
	}
	for _, t := range topologies {
		for i := range t.Workers {
			if w, o := &t.Workers[i], behind[t.Workers[i].Host.Name]; o != nil && o.Host == w.Host && t.active() && !w.Vacant {
				o.Assignments, o.Released = append(o.Assignments, s.assignment(t, i)), false
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(behind)) {
		all = append(all, *behind[name])
	}
	return all
}

func (s *State) assignment(t *Topology, index int) control.Assignment {
	return control.Assignment{
		Worker: t.worker(index), Slots: t.Slots, Workers: len(t.Workers), Placement: t.Placement, Standby: s.standsBy(t),
		Classes: t.classes(), Trial: t.Course.Probe,
		Name: t.Spec.Name, Graph: t.Graph, Parallelism: control.SizeOf(&t.Spec).Parallelism,
		Incarnations: t.incarnations(), Program: t.Program, Wait: t.Wait, From: s.origin(t), Base: t.Base,
		Fresh: t.Fresh, DropState: t.DropState,
	}
}

func (v *View) directives(t *Topology) (directives []Directive) {
	d := control.Directive{Revision: t.Revision, Goal: v.goal(t), Paused: t.Paused, HandOver: t.Stage == HandingOver || t.Stage == FinalHandOver}
	d.PausedApplications = t.PausedApplications
	if t.flowing() {
		d.Committed = t.Checkpoint.Epoch
	}
	if t.flowing() && t.Checkpoint.Epoch == t.Base { // after a commit, all have started
		d.From = t.Checkpoint
	}
	for i := range t.Workers {
		if r := v.report(t.worker(i)); r != nil && (r.Goal < d.Goal || r.Revision < d.Revision || r.Committed < d.Committed || r.Mapped < t.Mapped) {
			if d.Incarnations == nil {
				d.Incarnations = t.incarnations()
			}
			r.Goal, r.Revision, r.Committed = max(r.Goal, d.Goal), max(r.Revision, d.Revision), max(r.Committed, d.Committed)
			directive := Directive{r.Worker, d}
			if r.Mapped < t.Mapped {
				directive.Mappings, directive.Mapped, r.Mapped = t.Spec.Mappings(), t.Mapped, t.Mapped
			}
			directives = append(directives, directive)
		}
	}
	return directives
}

func (v *View) goal(t *Topology) control.Goal {
	switch {
	case t.Stage.Public() == control.Starting:
		return control.Open
	case v.reached(t, control.Done):
		return control.Conclude
	case t.Draining():
		return control.Drain
	default:
		return control.Run
	}
}
