package stream

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/sim"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

// class is a [Class] in a run. A spout that lists none has one with no name.
type class struct {
	Class
	// upTo is the fraction of its spout's roots that it and the classes before it have.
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
	for _, k := range listed {
		total += k.Share
		classes = append(classes, &class{Class: k, upTo: total, within: cmp.Or(k.Deadline, c.Deadline)})
		r.ranked = r.ranked || k.Priority > 0
	}
	for _, k := range classes {
		k.upTo /= total
	}
	return classes
}

// source is the role of a spout's task, and the host of the engine's own [ingest.Feed]. It is also the
// event of its next arrival.
type source struct {
	*task
	run     *run
	options *spec.Source
	dice    *rand.Rand
	// flow is nil if there is always a tuple. Arrivals stay in it until the feed wants them.
	flow         *sim.Flow
	armed, ended bool
	alarm        deadline.Instant

	partitions *partition.Table
	incoming   ingest.Arrivals[*root]
	feed       *ingest.Feed[*root]
	// unadmitted counts the roots in the backlog that arrived after the warm-up.
	unadmitted uint64
	flying     []*root
	// bottleneck is the stage that roots have lately spent longest on.
	bottleneck uint16
}

func (r *run) newSource(t *task, c *graph.Component) *source {
	use := 1 + 2*(uint64(t.id)*spec.MaxParallelism+uint64(t.index))
	s := &source{
		task: t, run: r, options: &c.Source, dice: sim.Dice(r.Seed, use), bottleneck: t.id,
		partitions: partition.NewTable(c.Name, partition.Watermarks{}, 0),
	}
	s.feed = ingest.NewFeed[*root](ingest.Config{
		Source: s.options, Epoch: time.Duration(deadline.Never), Ageing: r.topology.AgeingAfter(), Pooled: c.App >= 0,
		Ranked: slices.ContainsFunc(t.classes, func(k *class) bool { return k.Priority > 0 }),
	}, s, s.partitions)
	s.feed.BeginAt(epoch, epoch-1)
	s.feed.Start(0)
	if t.Arrivals != nil {
		s.flow = t.Arrivals.Flow(sim.Dice(r.Seed, use+1), r.Load, t.index, c.Parallelism)
	}
	return s
}

// The simulator has one epoch that never ends. Nor does it model credit, positions or halts.
const epoch = 1

func (*source) Room() int                                      { return math.MaxInt }
func (*source) Blocked(bool) bool                              { return false }
func (*source) Halted() bool                                   { return false }
func (*source) Notify(*ingest.Arrival, uint64)                 {}
func (*source) Advance(partition.Count, string, wire.Position) {}

func (s *source) happen(r *run) {
	s.armed = false
	s.refill(r)
	r.wake(s.task)
}

// step has the feed shed and admit. It returns how many roots were admitted, and whether anything happened.
func (s *source) step(r *run) (admitted int, worked bool) {
	s.refill(r)
	before := s.feed.InFlight()
	shed := s.feed.Shed(r.now)
	worked = s.feed.Admit(r.now, false) || shed
	if at := s.feed.Alarm(); !worked && at != deadline.Never && (at < s.alarm || s.alarm <= r.now) {
		s.alarm = max(at, r.now+1)
		r.agenda.Push(s.alarm, errand(func() { r.wake(s.task) }))
	}
	return s.feed.InFlight() - before, worked
}

// refill gives the feed what has arrived, as far as it wants more. It does so once more after the end.
func (s *source) refill(r *run) {
	if wanted, readAhead := s.feed.Wants(); wanted && !s.ended {
		for more := true; more && s.incoming.Len() < readAhead; {
			more = s.read(r)
		}
		s.partitions.Add(s.feed.Taken(), s.incoming.Len(), nil, nil, r.now)
		s.feed.Take(&s.incoming)
	}
	s.ended = r.now >= r.end
}

// read takes the next tuple if it has arrived, and otherwise plans its arrival.
func (s *source) read(r *run) bool {
	at := r.now
	if s.flow != nil {
		at = deadline.Instant(s.flow.At)
	}
	if at > min(r.now, r.end) {
		if at <= r.end && !s.armed {
			s.armed = true
			r.agenda.Push(at, s)
		}
		return false
	}
	if s.flow != nil {
		s.flow.Advance()
	}
	k := s.draw()
	s.incoming.Time(ingest.Arrival{First: s.feed.Taken() + uint64(s.incoming.Len()), Count: 1, At: at, Within: k.within, Priority: k.Priority})
	s.incoming.Push(&root{class: k, arrived: at})
	r.countArrival(at)
	if at >= r.start {
		s.unadmitted++
	}
	return true
}

func (s *source) draw() *class {
	i := 0
	for share := s.dice.Float64(); s.classes[i].upTo <= share; {
		i++
	}
	return s.classes[i]
}

// leaveBacklog records that a root has been admitted or shed.
func (s *source) leaveBacklog(root *root) {
	if root.arrived >= s.run.start {
		s.unadmitted--
	}
}

func (s *source) Shed(a *ingest.Arrival, _ uint64, roots []*root) {
	for _, root := range roots {
		s.leaveBacklog(root)
		s.run.countRoot(root, lineage.Shed(s.bottleneck, a.At, a.Within, s.run.now))
	}
}

func (s *source) Admit(a *ingest.Arrival, _, _ uint64, roots []*root) {
	r := s.run
	for _, root := range roots {
		s.leaveBacklog(root)
		root.Epoch, root.Priority, root.InFlight = epoch, a.Priority, 1
		root.Start(s.options, a.At, a.Within, r.now)
		root.scope = scope{root: root, owner: s.task, pending: 1, level: 1}
		root.place, s.flying = len(s.flying), append(s.flying, root)
		r.countCall(s.task, r.now.Sub(root.arrived))
		t := tuple{Rank: queue.Rank{Priority: r.graph.Rank(&wire.Terms{Priority: a.Priority, Hard: root.Hard})}, scope: &root.scope, level: 1, trail: wire.Trail{Slowest: s.id}}
		r.emit(s.task, r.newTuple(t), mainOutputs)
	}
}

// returned takes back a tuple of a root, and settles the root if that decides it.
func (s *source) returned(r *run, ack *tuple) {
	root := ack.scope.root
	if ack.outcome != outcome.Complete {
		s.settle(r, root, lineage.Verdict{Cause: wire.Cause{Outcome: ack.outcome, Component: ack.blame}}, ack.trail)
		return
	}
	root.Finished = max(root.Finished, ack.sent)
	if root.absorb(ack) {
		s.settle(r, root, root.Judge(root.level, ack.trail.Slowest), ack.trail)
	}
}

func (s *source) settle(r *run, root *root, v lineage.Verdict, trail wire.Trail) {
	inside := root.Settle(1, &v, r.now)
	s.feed.Ended(1, &root.Cohort, inside, time.Duration(trail.Queued))
	if trail.Slowest != s.id {
		s.bottleneck = trail.Slowest
	}
	last := s.flying[len(s.flying)-1]
	last.place, s.flying[root.place] = root.place, last
	root.over, s.flying = true, s.flying[:len(s.flying)-1]
	r.countRoot(root, v)
}

// lose gives up all roots in flight, because a worker with a task of the given stage has died.
func (s *source) lose(r *run, blame uint16) {
	for len(s.flying) > 0 {
		root := s.flying[0]
		v := lineage.Verdict{Cause: wire.Cause{Outcome: outcome.Lost, Component: blame}}
		s.settle(r, root, v, wire.Trail{Queued: float32(r.now.Sub(root.Admitted)), Slowest: blame})
	}
	s.feed.Adjust(r.now)
}

// close accounts for what is left when nothing more can happen.
func (s *source) close(r *run) {
	s.lose(r, s.bottleneck)
	if s.flow == nil {
		return
	}
	r.unread += s.unadmitted
	for ; s.flow.At <= time.Duration(r.end); s.flow.Advance() {
		r.countArrival(deadline.Instant(s.flow.At))
		if deadline.Instant(s.flow.At) >= r.start {
			r.unread++
		}
	}
}
