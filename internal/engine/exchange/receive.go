package exchange

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// Receive takes a message of tuples, acks, credit or a marker from the network. It does not keep msg.
func (x *Exchange) Receive(msg []byte) error {
	switch wire.KindOf(msg) {
	case wire.KindTuples:
		return x.receiveTuples(msg)
	case wire.KindAcks:
		return x.receiveAcks(msg)
	case wire.KindCredit:
		return x.receiveCredit(msg)
	default:
		return x.receiveMarker(msg)
	}
}

func (x *Exchange) receiveTuples(msg []byte) error {
	tuples, err := wire.ReadTuples(msg)
	if err != nil {
		return err
	}
	e, to := x.edgeOf(tuples.Channel), x.here(tuples.To)
	if e == nil || to == nil {
		return wire.ErrUnknownID
	}
	transit := max(x.cfg.Clock.Now().Sub(tuples.Sent), 1)
	x.transits.Lock()
	x.transits.Record(transit, 1)
	x.transits.Unlock()
	tuples.Sent += deadline.Instant(x.cfg.Budgets.Distance(e.ID, transit))
	err = e.wiring.receive(to, e, &tuples, transit)
	if tuples.Terms.Deadline != deadline.Never {
		x.cfg.Budgets.NoteTransit(e.ID, transit)
	}
	return err
}

func (x *Exchange) receiveAcks(msg []byte) error {
	a := x.newAcks()
	if err := a.Decode(msg); err != nil {
		return err
	}
	for r := range a.Done.Runs() {
		if terms, _ := a.Done.NthRun(r); !x.graph.Knows(terms) {
			return wire.ErrUnknownID
		}
	}
	for i := range a.Misses {
		if int(max(a.Misses[i].Component, a.Misses[i].Trail.Slowest)) >= len(x.graph.Components) {
			return wire.ErrUnknownID
		}
	}
	to := x.here(a.Owner)
	if to == nil || to.handlers.Owner == nil {
		return wire.ErrUnknownID
	}
	to.postAcks(a)
	return nil
}

func (x *Exchange) receiveCredit(msg []byte) error {
	credit, err := wire.ReadCredit(msg)
	if err != nil {
		return err
	}
	if from := x.here(credit.From); from != nil && x.edgeOf(credit.Channel) != nil {
		if c := from.channel(credit.Channel); c != nil {
			c.repay(cargo{int(credit.Tuples), int(credit.Extra)})
			return nil
		}
	}
	return wire.ErrUnknownID
}

func (x *Exchange) receiveMarker(msg []byte) error {
	m, err := wire.ReadMarker(msg)
	if err != nil {
		return err
	}
	e := x.edgeOf(m.Channel)
	if e == nil || x.here(m.To) == nil || m.Express && !x.graph.Ranked || e.Grouping == spec.Return || int(m.Holdup.Slowest) >= len(x.graph.Components) {
		return wire.ErrUnknownID
	}
	if m.Last {
		x.cfg.Recovery.TaskEnded(m.From, m.Resumes)
	}
	x.postMarker(e, &m)
	return nil
}

// ReceiveControl passes a control message on, and reports whether it was meant for a task here.
func (x *Exchange) ReceiveControl(c *wire.Control) bool {
	switch {
	case c.Settled != nil:
		if p := x.here(c.Settled.To); p != nil && p.handlers.Shadow != nil {
			p.Do(func() { p.handlers.Shadow.Settled(c.Settled) })
			return true
		}
	case c.Pause != nil && x.graph.HasTask(c.Pause.From):
		if p := x.here(c.Pause.To); p != nil && p.handlers.Pauser != nil {
			p.Do(func() { p.handlers.Pauser.Pause(c.Pause) })
			return true
		}
	case c.Answers != nil:
		if p := x.here(c.Answers.Task); p != nil && p.handlers.Asker != nil {
			p.Do(func() { p.handlers.Asker.Answered(c.Answers) })
			return true
		}
	case c.Cancel != nil && x.graph.HasTask(c.Cancel.Owner):
		x.cancelForks(c.Cancel)
		return true
	}
	return false
}
