package stream

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/admission"
	"github.com/gale-stream/gale/internal/sim"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// As in the engine, a spout admits at most maxBatch tuples in a step, and holds maxBacklog.
const (
	maxBatch   = 1024
	maxBacklog = 1 << 16
)

// class is a [Class] in a run. A spout that lists none has one with no name.
type class struct {
	Class
	index int
	// upTo is the share of its spout's roots that it and the classes before it have.
	upTo float64
	// within is the time from the start of a root's clock to its deadline, or 0.
	within time.Duration
	roots
}

func (r *run) addClasses(c *Component) (classes []*class) {
	if c.Kind != spec.Spout {
		return nil
	}
	listed, total := c.Classes, 0.0
	if len(listed) == 0 {
		listed = []Class{{Share: 1}}
	}
	for i, k := range listed {
		total += k.Share
		classes = append(classes, &class{Class: k, index: i, upTo: total, within: cmp.Or(k.Deadline, c.Deadline)})
		r.ranked = r.ranked || k.Priority > 0
	}
	for _, k := range classes {
		k.upTo /= total
	}
	return classes
}

// source is the role of a spout's task. It is also the event of its next arrival.
type source struct {
	*task
	dice *rand.Rand
	// flow is nil if there is always a tuple. Arrivals stay in it until the backlog has room.
	flow         *sim.Flow
	armed, ended bool
	backlog      line
	window       admission.Window
	flying       []*root
	byClass      []int // how many of those
	// bottleneck is the stage that roots have lately spent longest on.
	bottleneck uint16
}

func (r *run) newSource(t *task, tasks int) *source {
	use := 1 + 2*(uint64(t.id)*spec.MaxParallelism+uint64(t.index))
	s := &source{task: t, dice: sim.Dice(r.Seed, use), bottleneck: t.id, window: admission.NewWindow(t.Deadline-t.Margin, t.Live, 0)}
	if s.backlog.ageing.After = r.Ageing; t.Live && t.Deadline > 0 { // or the urgent would be shed in place of the old
		s.backlog.ageing.After = sim.Never
	}
	if s.byClass = make([]int, len(t.classes)); len(r.Applications) > 0 && t.Live && t.Deadline > 0 {
		s.window.Pool()
	}
	if t.Arrivals != nil {
		s.flow = t.Arrivals.Flow(sim.Dice(r.Seed, use+1), r.Load, t.index, tasks)
	}
	return s
}

func (s *source) happen(r *run) {
	s.armed = false
	s.refill(r)
	r.wake(s.task)
}

// step sheds what is hopeless, admits what there is room for, and returns how many that were.
func (s *source) step(r *run) (admitted int) {
	s.refill(r)
	s.backlog.sweep(r.now, s.patience, func(t *tuple) {
		root := t.scope.root
		r.countRoot(root, outcome.Shed, 0, max(r.now.Sub(root.arrived), root.class.within), s.bottleneck)
		r.free(t)
	})
	for ; s.backlog.size > 0 && admitted < maxBatch; admitted++ {
		if s.ahead(s.backlog.priority()) >= s.window.Size() {
			s.window.Limited()
			break
		}
		s.admit(r, s.backlog.pop(r.now))
	}
	return admitted
}

// ahead counts the roots in flight that one of the given priority would not pass.
func (s *source) ahead(priority uint32) (roots int) {
	for i, c := range s.classes {
		if c.Priority >= priority {
			roots += s.byClass[i]
		}
	}
	return roots
}

// refill takes what has arrived into the backlog. It does so once more after the end.
func (s *source) refill(r *run) {
	room := maxBacklog
	if !s.Live && r.ranked { // only what has been read can overtake
		room = maxBatch
	} else if !s.Live {
		room = min(s.window.Size(), maxBatch) + 1
	}
	for !s.ended && s.backlog.size < room {
		at := r.now
		if s.flow != nil {
			at = deadline.Instant(s.flow.At)
		}
		if at > min(r.now, r.end) {
			if at <= r.end && !s.armed {
				s.armed = true
				r.agenda.Push(at, s)
			}
			break
		}
		root := &root{class: s.draw(), arrived: at}
		root.scope = scope{root: root, owner: s.task, pending: 1, level: 1}
		s.backlog.push(r.newTuple(tuple{Rank: deadline.Rank{Priority: root.class.Priority, Since: at}, scope: &root.scope, level: 1}))
		if s.flow != nil {
			s.flow.Advance()
		}
		r.countArrival(at)
	}
	s.ended = r.now >= r.end
}

func (s *source) draw() *class {
	i := 0
	for share := s.dice.Float64(); s.classes[i].upTo <= share; {
		i++
	}
	return s.classes[i]
}

// patience returns until when a tuple in the backlog is worth admitting.
func (s *source) patience(t *tuple) deadline.Instant {
	within := t.scope.root.class.within
	if !s.Live || within == 0 {
		return deadline.Never
	}
	return t.Since.Add(s.window.Patience(within - s.Margin))
}

func (s *source) admit(r *run, t *tuple) {
	root := t.scope.root
	root.started, root.admitted, root.due = r.now, r.now, deadline.Never
	if s.Live {
		root.started = root.arrived
	}
	if within := root.class.within; within > 0 {
		root.due, root.hard = root.started.Add(within-s.Margin), s.Live
	}
	root.place, s.flying = len(s.flying), append(s.flying, root)
	s.byClass[root.class.index]++
	t.trail.Slowest = s.id
	r.countCall(s.task, r.now.Sub(root.arrived))
	r.emit(s.task, t, mainOutputs)
}

// returned takes back a tuple of a root, and settles the root if that decides it.
func (s *source) returned(r *run, ack *tuple) {
	root := ack.scope.root
	if ack.outcome != outcome.Complete {
		s.settle(r, root, ack.outcome, ack.blame, ack.trail)
		return
	}
	if root.finished = max(root.finished, ack.sent); !root.absorb(ack) {
		return
	}
	end := outcome.Complete
	switch {
	case root.finished > root.due && root.hard:
		end = outcome.Expired
	case root.finished > root.due:
		end = outcome.Late
	case root.level < 1:
		end = outcome.Partial
	}
	s.settle(r, root, end, ack.trail.Slowest, ack.trail)
}

func (s *source) settle(r *run, root *root, end outcome.Outcome, blame uint16, trail wire.Trail) {
	if !end.Finished() {
		root.finished, root.level = r.now, 0
	}
	latency := root.finished.Sub(root.started)
	if end == outcome.Expired {
		latency = max(latency, root.class.within)
	}
	s.window.Ended(1, root.finished.Sub(root.admitted), time.Duration(trail.Queued))
	if trail.Slowest != s.id {
		s.bottleneck = trail.Slowest
	}
	s.byClass[root.class.index]--
	last := s.flying[len(s.flying)-1]
	last.place, s.flying[root.place] = root.place, last
	root.over, s.flying = true, s.flying[:len(s.flying)-1]
	r.countRoot(root, end, root.level, latency, blame)
}

// lose gives up all roots in flight, because a worker with a task of the given stage has died.
func (s *source) lose(r *run, blame uint16) {
	for len(s.flying) > 0 {
		root := s.flying[0]
		s.settle(r, root, outcome.Lost, blame, wire.Trail{Queued: float32(r.now.Sub(root.admitted)), Slowest: blame})
	}
	s.window.Adjust(r.now)
}

// close accounts for what is left when nothing more can happen.
func (s *source) close(r *run) {
	s.lose(r, s.bottleneck)
	for s.flow != nil && s.backlog.size > 0 {
		r.countUnread(s.backlog.pop(r.now).Since)
	}
	for ; s.flow != nil && s.flow.At <= time.Duration(r.end); s.flow.Advance() {
		r.countArrival(deadline.Instant(s.flow.At))
		r.countUnread(deadline.Instant(s.flow.At))
	}
}
