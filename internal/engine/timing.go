package engine

import (
	"context"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

const (
	// timekeeper is the worker that runs the deadline bolt.
	timekeeper = 0
	// syncRounds is how many round trips set the clock before any tuple flows.
	syncRounds = 4
	// Leases are renewed every renewEvery, and more often at first, when least is known. An idle worker
	// waits up to idleRenewal longer.
	idleRenewal  = 2 * time.Second
	firstRenewal = 5 * time.Millisecond
	renewEvery   = 100 * time.Millisecond
	// maxQuestions is how many tuples a task asks about in one message.
	maxQuestions = 256
)

// leases is one version of the deadline bolt's answer.
type leases struct {
	version uint64
	byNode  []deadline.Lease
	// lengths is by component and worker.
	lengths [][]time.Duration
}

func (t *task) lease() *deadline.Lease { return &t.w.leases.Load().byNode[t.c.id] }

func (w *Worker) sendTiming(to int, tuples int, c *wire.Control) {
	w.sent.timing.Add(uint64(tuples))
	w.network.Send(to, true, c.Encode())
}

// requestLeases sends the deadline bolt what the worker has measured since it last asked.
func (w *Worker) requestLeases() {
	request := deadline.TTupleRequest{Version: w.leases.Load().version, Class: w.classes.timed}
	for _, t := range w.local {
		t.mu.Lock()
		if samples := t.meter.Take(); len(samples) > 0 {
			request.Measurements = append(request.Measurements, deadline.Measurement{Node: int(t.c.id), Samples: samples})
		}
		t.mu.Unlock()
	}
	for _, e := range w.edges {
		e.quickest.Store(min(e.quickest.Load()*17/16, int64(time.Minute))) // so that it follows a path that has grown longer
		if transit := e.transit.Swap(0); transit > 0 {
			request.Transits = append(request.Transits, deadline.Transit{Edge: int(e.id), Time: time.Duration(transit)})
		}
	}
	request.Asked = w.clock.local()
	w.sendTiming(timekeeper, 1, &wire.Control{Request: &request})
}

func (w *Worker) acceptLeases(reply *deadline.ReverseTTuple) {
	if w.self != timekeeper {
		w.clock.correct(reply.Asked, reply.Now)
	}
	if len(reply.Leases) >= len(w.components) {
		w.leases.Store(&leases{version: reply.Version, byNode: reply.Leases, lengths: w.classes.lengths(len(w.components), reply.ByClass)})
	}
	nudge(w.leased)
}

// nudge leaves a signal in a channel with room for one.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// synchronise sets the clock and gets the first leases.
func (w *Worker) synchronise(ctx context.Context) error {
	for round := 0; round < syncRounds || w.leases.Load().version == 0; round++ {
		w.requestLeases()
		select {
		case <-w.leased:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	w.clock.set.Store(true)
	return nil
}

// renewLeases keeps one request in flight at most. Until it is answered, the last lease holds.
func (w *Worker) renewLeases() {
	for pause := firstRenewal; ; pause = min(2*pause, renewEvery) {
		select {
		case <-time.After(pause):
		case <-w.ctx.Done():
			return
		}
		w.requestLeases()
		select {
		case <-w.leased:
		case <-w.ctx.Done():
			return
		}
		if pause == renewEvery {
			w.awaitActivity()
		}
	}
}

// awaitActivity returns once a tuple has moved since it last did, or after idleRenewal.
func (w *Worker) awaitActivity() {
	select {
	case <-w.activity.resumed:
		w.activity.unleased.Store(false)
	case <-time.After(idleRenewal):
	case <-w.ctx.Done():
	}
}

// record, under per-tuple timing, makes the TTuples of new roots or forks. All below floor have ended.
func (t *task) record(due deadline.Instant, floor uint64, tickets ...wire.Ticket) {
	if !t.w.perTuple || due == deadline.Never {
		return
	}
	t.ttuples.Floor = floor
	for _, ticket := range tickets {
		t.ttuples.Roots = append(t.ttuples.Roots, deadline.TTuple{Root: deadline.RootID{Owner: t.id, Seq: ticket.Seq}, Deadline: due})
	}
}

// announce sends the TTuples that record has made.
func (t *task) announce() {
	if len(t.ttuples.Roots) > 0 {
		t.announceFloor(t.ttuples.Floor)
	}
}

// announceFloor also tells the deadline bolt to expect no TTuple below floor.
func (t *task) announceFloor(floor uint64) {
	if t.w.perTuple {
		t.ttuples.Owner, t.ttuples.Floor = t.id, floor
		t.w.sendTiming(timekeeper, len(t.ttuples.Roots), &wire.Control{TTuples: &t.ttuples})
		t.ttuples.Roots = t.ttuples.Roots[:0]
	}
}

// questions is, under per-tuple timing, what has been asked about the next tuples of a batch.
type questions struct {
	asked bool
	first deadline.RootID
	// about holds their places in the batch, and replies the answers, once those have come.
	about   []int
	replies []deadline.ReverseTTuple
}

// leaseFor returns the lease for h, the next tuple of a batch, or false while the task waits for it.
func (p *pair[In, Out]) leaseFor(e *envelope, h *wire.Header) (*deadline.Lease, bool) {
	q := &e.questions
	switch {
	case q.asked:
		return nil, false
	case len(q.about) > 0 && q.about[0] == e.next:
		reply := &q.replies[0]
		q.about, q.replies = q.about[1:], q.replies[1:]
		if reply.Deadline != 0 {
			h.Deadline = reply.Deadline
		}
		return &reply.Lease, true
	case !p.w.perTuple || h.Deadline == deadline.Never || h.Token == 0:
		return p.lease(), true
	case p.asking == nil:
		p.ask(e)
	}
	return nil, false
}

func (p *pair[In, Out]) ask(e *envelope) {
	q, m := &e.questions, wire.Questions{Task: p.id}
	for i, h := range e.headers.From(e.next) {
		if len(q.about) == maxQuestions {
			break
		}
		if h.Deadline != deadline.Never {
			q.about = append(q.about, i)
			m.Requests = append(m.Requests, deadline.TTupleRequest{Node: int(p.c.id), Class: p.w.classes.timed, Root: deadline.RootID{Owner: h.Owner, Seq: h.Seq}})
		}
	}
	q.asked, q.first, p.asking = true, m.Requests[0].Root, q
	p.w.sendTiming(timekeeper, len(m.Requests), &wire.Control{Questions: &m})
}

func (p *pair[In, Out]) answered(m *wire.Answers) {
	if q := p.asking; q != nil && len(m.Replies) == len(q.about) && m.Replies[0].Root == q.first {
		q.asked, q.replies, p.asking = false, m.Replies, nil
	}
}
