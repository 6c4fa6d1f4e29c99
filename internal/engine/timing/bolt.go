package timing

import (
	"context"
	"slices"
	"sync"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/wire"
)

// deadlineBolt runs the topology's deadline bolt on a goroutine of its own, outside the slots.
type deadlineBolt struct {
	budgets  *Budgets
	stopped  <-chan struct{}
	messages chan message

	mu   sync.Mutex
	core *deadline.Bolt
	// unanswered holds questions that have overtaken the TTuples that they are about.
	unanswered []*inquiry
}

type message struct {
	from int
	*wire.Control
}

type inquiry struct {
	from    int
	asked   *wire.Questions
	replies []deadline.ReverseTTuple
}

func newDeadlineBolt(ctx context.Context, b *Budgets) *deadlineBolt {
	return &deadlineBolt{budgets: b, stopped: ctx.Done(), core: b.graph.Spec.NewDeadlineBolt(), messages: make(chan message, 1024)}
}

func (d *deadlineBolt) post(from int, c *wire.Control) {
	select {
	case d.messages <- message{from, c}:
	case <-d.stopped:
	}
}

func (d *deadlineBolt) run() {
	for {
		select {
		case m := <-d.messages:
			d.handle(m)
		case <-d.stopped:
			return
		}
	}
}

func (d *deadlineBolt) handle(m message) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case m.Request != nil:
		reply := d.core.Answer(d.budgets.clock.Now(), *m.Request)
		d.budgets.send(m.from, 1, &wire.Control{Lease: &reply})
	case m.TTuples != nil:
		d.core.Forget(m.TTuples.Owner, m.TTuples.Floor)
		for _, t := range m.TTuples.Roots {
			d.core.Record(t)
		}
		d.unanswered = slices.DeleteFunc(d.unanswered, d.answer)
	default:
		if q := (&inquiry{from: m.from, asked: m.Questions}); !d.answer(q) {
			d.unanswered = append(d.unanswered, q)
		}
	}
}

// answer answers as much as it can. Once it has all the replies, it sends them and returns true.
func (d *deadlineBolt) answer(q *inquiry) bool {
	for _, request := range q.asked.Requests[len(q.replies):] {
		reply, known := d.core.AnswerTuple(request)
		if !known {
			return false
		}
		q.replies = append(q.replies, reply)
	}
	d.budgets.send(q.from, len(q.replies), &wire.Control{Answers: &wire.Answers{Task: q.asked.Task, Replies: q.replies}})
	return true
}

func (d *deadlineBolt) report(s *stats.Snapshot) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, lease := range d.core.Leases()[:len(s.Components)] {
		c := &s.Components[i]
		c.Budget = lease.Usual
		if lease.Known {
			c.Length, c.Delay = lease.Length, lease.Delay
		}
	}
	for _, warning := range d.core.Warnings() {
		s.Warnings = append(s.Warnings, warning.String())
	}
}
