package stream

import (
	"cmp"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// host is a supervisor in a run.
type host struct {
	Supervisor
	free int
	// failures counts those that it has not come back from.
	failures int
}

// worker is a set of tasks, and the executors that give them turns.
type worker struct {
	host    *host
	tasks   []*task
	ready   []*task
	arbiter sched.Arbiter
	// idle counts the executors that have no task. A dead worker has none.
	idle     int
	summoned bool
	// life counts its deaths. A dead worker is stranded once it is known to be, until it has a host.
	life           int
	dead, stranded bool
}

// seat starts a worker on each of the named supervisors, and plans the failures.
func (r *run) seat(names []string) {
	byName := map[string]*host{}
	for _, s := range r.supervisors() {
		byName[s.Name] = &host{Supervisor: s, free: s.Slots}
		r.hosts = append(r.hosts, byName[s.Name])
	}
	for _, name := range names {
		byName[name].free -= r.Slots
		r.workers = append(r.workers, &worker{host: byName[name], idle: r.Slots, arbiter: sched.NewArbiter(r.topology, r.Slots)})
	}
	for _, f := range r.Failures {
		h := byName[f.Supervisor]
		r.agenda.Push(deadline.Instant(f.At), errand(func() { r.fail(h) }))
		if f.For > 0 {
			r.agenda.Push(deadline.Instant(f.At+f.For), errand(func() {
				h.failures--
				r.rehouse()
			}))
		}
	}
}

func (r *run) fail(h *host) {
	h.failures, h.free = h.failures+1, h.Slots
	for _, w := range r.workers {
		if w.host != h || w.dead {
			continue
		}
		w.dead, w.idle, w.life = true, 0, w.life+1
		for _, t := range w.tasks {
			if t.source != nil {
				t.source.lose(r, t.id)
			}
		}
		r.agenda.Push(r.now.Add(cmp.Or(r.Takeover, time.Nanosecond)), errand(func() {
			w.stranded = true
			r.rehouse()
		}))
	}
}

// rehouse starts the stranded workers wherever the scheduler finds room.
func (r *run) rehouse() {
	for index, w := range r.workers {
		if !w.stranded {
			continue
		}
		var offers []scheduler.Supervisor
		at := scheduler.Placement{Workers: make([]string, len(r.workers)), Tasks: r.placement.Tasks}
		byName := map[string]*host{}
		for _, h := range r.hosts {
			if h.failures == 0 {
				byName[h.Name], offers = h, append(offers, h.offer(h.free))
			}
		}
		for i, peer := range r.workers {
			if !peer.dead {
				at.Workers[i] = peer.host.Name
			}
		}
		name, _ := scheduler.Relocate(offers, &r.job, at, index)
		h := byName[name]
		if h == nil {
			return
		}
		h.free -= r.Slots
		r.restart(w, h)
	}
}

// restart empties a worker's tasks. Each spout upstream of one counts all its roots in flight as lost.
func (r *run) restart(w *worker, h *host) {
	w.host, w.dead, w.stranded, w.idle, w.ready = h, false, false, r.Slots, nil
	w.arbiter = sched.NewArbiter(r.topology, r.Slots)
	for _, t := range w.tasks {
		for t.inbox.size > 0 {
			in := t.inbox.pop(r.now)
			in.dequeued(r.now)
			r.free(in)
		}
		t.scheduled, t.flying = false, 0
		t.adapt()
	}
	for _, t := range w.tasks {
		r.wake(t)
		for _, spout := range t.placed.Spouts {
			for _, upstream := range r.stages[spout.ID].tasks {
				upstream.source.lose(r, t.id)
				r.wake(upstream)
			}
		}
	}
}
