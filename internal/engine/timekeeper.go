package engine

import (
	"slices"
	"sync"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/wire"
)

// deadlineBolt runs the topology's deadline bolt on a goroutine of its own, outside the slots. Its
// worker's clock is the topology's.
type deadlineBolt struct {
	w       *Worker
	letters chan letter

	mu   sync.Mutex
	core *deadline.Bolt
	// unanswered holds questions that have overtaken the TTuples that they are about.
	unanswered []*inquiry
}

type letter struct {
	from int
	*wire.Control
}

type inquiry struct {
	from    int
	asked   *wire.Questions
	replies []deadline.ReverseTTuple
}

func newDeadlineBolt(w *Worker) *deadlineBolt {
	return &deadlineBolt{w: w, core: w.program.spec.NewDeadlineBolt(), letters: make(chan letter, 1024)}
}

func (d *deadlineBolt) post(l letter) {
	select {
	case d.letters <- l:
	case <-d.w.ctx.Done():
	}
}

func (d *deadlineBolt) run() {
	for {
		select {
		case l := <-d.letters:
			d.handle(l)
		case <-d.w.ctx.Done():
			return
		}
	}
}

func (d *deadlineBolt) handle(l letter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case l.Request != nil:
		reply := d.core.Answer(d.w.Now(), *l.Request)
		d.w.sendTiming(l.from, 1, &wire.Control{Lease: &reply})
	case l.TTuples != nil:
		d.core.Forget(l.TTuples.Owner, l.TTuples.Floor)
		for _, t := range l.TTuples.Roots {
			d.core.Record(t)
		}
		d.unanswered = slices.DeleteFunc(d.unanswered, d.answer)
	default:
		if q := (&inquiry{from: l.from, asked: l.Questions}); !d.answer(q) {
			d.unanswered = append(d.unanswered, q)
		}
	}
}

// answer answers as much as it can, and sends the replies once it has them all.
func (d *deadlineBolt) answer(q *inquiry) bool {
	for _, request := range q.asked.Requests[len(q.replies):] {
		reply, known := d.core.AnswerTuple(request)
		if !known {
			return false
		}
		q.replies = append(q.replies, reply)
	}
	d.w.sendTiming(q.from, len(q.replies), &wire.Control{Answers: &wire.Answers{Task: q.asked.Task, Replies: q.replies}})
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
