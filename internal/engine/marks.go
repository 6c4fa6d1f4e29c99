package engine

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// mark ends an epoch on a task's channels along one edge. It needs no credit, and never overtakes
// tuples. One goes to each worker, whose receivers share it, so none may change it.
type mark struct {
	envelope
	last, resumes bool
	express       bool
	passage       wire.Summary
}

func newMark(e *edge, m *wire.Marker) *mark {
	head := envelope{Envelope: wire.Envelope{Channel: m.Channel, Epoch: m.Epoch}, edge: e, due: deadline.Never}
	return &mark{envelope: head, last: m.Last, resumes: m.Resumes, express: m.Express, passage: m.Summary}
}

// sender numbers the mark's lane among those into its receiver.
func (m *mark) sender() int {
	if m.express {
		return m.edge.sender(m.From) + m.edge.to.senders/2
	}
	return m.edge.sender(m.From)
}

// endEpoch sends an epoch's mark on every channel, after its tuples, and adds the task's own damage.
func (t *task) endEpoch(m wire.Marker, aggregates bool) {
	t.flush()
	m.Damage = m.Damage.Then(t.damage[m.Epoch])
	m.Damage.Lasting = m.Damage.Loss > 0 && (m.Damage.Lasting || aggregates)
	delete(t.damage, m.Epoch)
	t.marked = m
	t.sendMarks()
}

// sendMarks sends the latest mark. To repeat it is harmless.
func (t *task) sendMarks() {
	for _, e := range t.c.outputs {
		switch e.Grouping {
		case spec.Return:
		case spec.Forward:
			t.sendMark(e, e.to.task(t.index))
		default:
			for _, envoy := range e.to.envoys {
				t.sendMark(e, envoy)
			}
		}
	}
}

// sendMark sends it to the worker of one receiver, on each lane that carries tuples.
func (t *task) sendMark(e *edge, to wire.TaskID) {
	m := t.marked
	m.Channel = wire.Channel{Edge: e.id, From: t.id, To: to}
	send := func(express bool) {
		m.Express = express
		if t.w.direct(to) != nil {
			t.w.postMark(e, &m)
			return
		}
		t.scratch = m.Append(t.scratch[:0])
		t.w.sendData(t.w.placement[to], express, t.scratch)
	}
	send(false)
	if t.w.ranked {
		send(true)
	}
}

// postMark gives a mark to all in this worker that it is for.
func (w *Worker) postMark(e *edge, m *wire.Marker) {
	shared := newMark(e, m)
	if e.Grouping == spec.Forward {
		w.tasks[m.To].post(shared)
		return
	}
	for _, to := range e.to.local {
		to.post(shared)
	}
}

func (w *Worker) receiveMark(msg []byte) error {
	m, err := wire.ReadMarker(msg)
	if err != nil {
		return err
	}
	e := w.channel(m.Channel)
	if e == nil || w.here(m.To) == nil || m.Express && !w.ranked || e.Grouping == spec.Return {
		return errUnknownID
	}
	if m.Last {
		w.noteEnd(m.From, m.Resumes)
	}
	w.postMark(e, &m)
	return nil
}
