package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/wire"
)

// Network carries messages between the workers of one topology.
type Network interface {
	// Send copies msg and does not block. Messages to one worker with the same urgency arrive once
	// each, in order; urgent ones do not wait behind the others. A worker may send to itself.
	Send(to int, urgent bool, msg []byte)
	// SendExpress is Send on a third lane, for tuples with a priority.
	SendExpress(to int, msg []byte)
}

// direct returns a task that things can be handed to in memory, or nil.
func (w *Worker) direct(id wire.TaskID) *task {
	if w.encodeAll {
		return nil
	}
	return w.tasks[id]
}

// here returns the task of that id, or nil if it is not in this worker.
func (w *Worker) here(id wire.TaskID) *task {
	if int(id) < len(w.tasks) {
		return w.tasks[id]
	}
	return nil
}

func (w *Worker) newAcks() *wire.Acks {
	if a, ok := w.acks.Get().(*wire.Acks); ok {
		return a
	}
	return new(wire.Acks)
}

// sendAcks takes a over.
func (w *Worker) sendAcks(a *wire.Acks, scratch *[]byte) {
	if to := w.direct(a.Owner); to != nil {
		to.postAcks(a)
		return
	}
	w.sent.performance.Add(uint64(a.Done.Len() + len(a.Misses)))
	*scratch = a.Encode(*scratch, func(msg []byte) { w.network.Send(w.placement[a.Owner], true, msg) })
	w.acks.Put(a)
}

// tell sends a Settled or Pause to a task.
func (w *Worker) tell(to wire.TaskID, c *wire.Control) {
	if w.direct(to) != nil {
		w.control(w.self, c)
		return
	}
	w.sent.performance.Add(1)
	w.network.Send(w.placement[to], true, c.Encode())
}

// Receive takes a message from another worker. It may be called from any goroutine, and does not
// keep msg. A message that makes no sense fails the worker, since what it carried is lost.
func (w *Worker) Receive(from int, msg []byte) error {
	err := w.receive(from, msg)
	if err != nil {
		err = fmt.Errorf("from worker %d: %w", from, err)
		w.fail(err)
	}
	return err
}

func (w *Worker) receive(from int, msg []byte) error {
	switch wire.KindOf(msg) {
	case wire.KindTuples:
		return w.receiveTuples(msg)
	case wire.KindAcks:
		return w.receiveAcks(msg)
	case wire.KindCredit:
		return w.receiveCredit(msg)
	case wire.KindMarker:
		return w.receiveMark(msg)
	default:
		c, err := wire.ReadControl(msg)
		if err == nil && !w.control(from, c) {
			return errUnknownID
		}
		return err
	}
}

func (w *Worker) receiveTuples(msg []byte) error {
	tuples, err := wire.ReadTuples(msg)
	if err != nil {
		return err
	}
	e, to := w.channel(tuples.Channel), w.here(tuples.To)
	if e == nil || to == nil {
		return errUnknownID
	}
	transit := max(int64(w.Now()-tuples.Sent), 1)
	w.transits.record(time.Duration(transit))
	quickest := min(transit, cmp.Or(e.quickest.Load(), transit))
	e.quickest.Store(quickest)
	tuples.Sent += deadline.Instant(quickest)
	err = e.wiring.receive(to, e, &tuples, time.Duration(transit))
	if tuples.Terms.Deadline != deadline.Never {
		e.transit.Store(transit)
	}
	return err
}

func (w *Worker) receiveAcks(msg []byte) error {
	a := w.newAcks()
	if err := a.Decode(msg); err != nil {
		return err
	}
	for r := range a.Done.Runs() {
		if terms, _ := a.Done.NthRun(r); !w.knows(terms) {
			return errUnknownID
		}
	}
	for i := range a.Misses {
		if int(max(a.Misses[i].Component, a.Misses[i].Trail.Slowest)) >= len(w.components) {
			return errUnknownID
		}
	}
	if _, ok := roleAt[owner](w, a.Owner); !ok {
		return errUnknownID
	}
	w.tasks[a.Owner].postAcks(a)
	return nil
}

func (w *Worker) receiveCredit(msg []byte) error {
	credit, err := wire.ReadCredit(msg)
	if err != nil {
		return err
	}
	if from := w.here(credit.From); from != nil && w.channel(credit.Channel) != nil {
		if c := from.channel(credit.Channel); c != nil {
			c.repay(int64(credit.Tuples))
			return nil
		}
	}
	return errUnknownID
}

// roleAt returns the role of a task in this worker, if it is an R.
func roleAt[R any](w *Worker, id wire.TaskID) (r R, ok bool) {
	if t := w.here(id); t != nil {
		r, ok = t.role.(R)
	}
	return r, ok
}

// errand has a task run f, if it is in this worker and its role is an R.
func errand[R any](w *Worker, id wire.TaskID, f func(R)) bool {
	r, ok := roleAt[R](w, id)
	if ok {
		w.tasks[id].postErrand(func() { f(r) })
	}
	return ok
}

// The roles that control messages are for.
type (
	settler  interface{ settled(*wire.Settled) }
	pausable interface{ pause(*wire.Pause) }
	asker    interface{ answered(*wire.Answers) }
)

// control acts on a control message, and reports whether it was meant for something here.
func (w *Worker) control(from int, c *wire.Control) bool {
	switch {
	case c.Hello != nil:
		w.welcome(from, c.Hello)
	case c.Welcome != nil:
		defer w.welcomed(from, c.Welcome)
		return w.hearFrontiers(c.Welcome.Frontiers)
	case c.Frontiers != nil:
		return w.hearFrontiers(c.Frontiers)
	case c.Rejoined:
		w.rejoined(from)
	case c.Settled != nil:
		return errand(w, c.Settled.To, func(r settler) { r.settled(c.Settled) })
	case c.Pause != nil && int(c.Pause.From) < len(w.owners):
		return errand(w, c.Pause.To, func(r pausable) { r.pause(c.Pause) })
	case c.Answers != nil:
		return errand(w, c.Answers.Task, func(r asker) { r.answered(c.Answers) })
	case c.Cancel != nil && int(c.Cancel.Owner) < len(w.owners):
		w.cancelForks(c.Cancel)
	case c.Lease != nil:
		w.acceptLeases(c.Lease)
	case w.deadlineBolt != nil && (c.Request != nil || c.TTuples != nil || c.Questions != nil):
		w.deadlineBolt.post(letter{from: from, Control: c})
	default:
		return false
	}
	return true
}

// Now reads the topology's clock.
func (w *Worker) Now() deadline.Instant { return w.clock.now() }
