package exchange

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

// channel is the sending end of the connection between two tasks along one edge.
//
// It has a credit of so much weight. What a task has already emitted always leaves, even beyond
// that; but while a channel is overdrawn its task takes no more input. So no executor waits, and a
// queue holds at most the credit and one flush from each sender.
type channel struct {
	id     wire.Channel
	edge   *edge
	from   *Port
	worker int
	// unread holds the tuples that were sent and have not left the receiver's queue.
	unread debit
	// express holds those of them that have a priority, on the assumption that the receiver reads them first.
	// It has a credit of its own, so that ordinary tuples which fill the channel do not stop urgent ones.
	express debit
	// lent is how much credit it has beyond the usual. See [channel.lend].
	lent atomic.Int64
	// carried is nil until it has carried extra weight within the worker. Only its sender uses it.
	carried *carried
}

// carried is the memory that a channel's latest batches refer to. They have one urgency, so none overtakes another.
type carried struct {
	weight.Shared
	urgency urgency
}

// sharedIn returns how much of a batch's extra weight is memory that the channel has just carried.
func sharedIn(c *channel, scale *weight.Scale, b *Batch) int {
	if b.extra == 0 {
		return 0
	}
	if c.carried == nil || c.carried.urgency != b.urgency {
		c.carried = &carried{urgency: b.urgency}
	}
	return max(b.extra-b.Values.Weighed(scale, 0, b.Len()).ExtraBeside(&c.carried.Shared), 0)
}

// cargo is some tuples, and their extra weight.
type cargo struct{ tuples, extra int }

// fewest is how many tuples a channel takes, whatever they weigh. A sender that had to stop for each would keep
// only one of its receivers busy.
const fewest = 4

// debit is the part of one lane's credit that is in use. Any goroutine may repay it.
type debit struct{ tuples, weight atomic.Int64 }

func (d *debit) reaches(limit int64) bool {
	return d.weight.Load() >= limit && d.tuples.Load() >= min(limit, fewest)
}

func (d *debit) draw(c cargo) {
	d.tuples.Add(int64(c.tuples))
	d.weight.Add(int64(c.tuples + c.extra))
}

// repay returns the weight that was in use before.
func (d *debit) repay(c cargo) (before int64) {
	deduct(&d.tuples, c.tuples)
	return deduct(&d.weight, c.tuples+c.extra)
}

// deduct stops at 0. When a worker is replaced, its channels start afresh, and some credit comes back twice.
func deduct(from *atomic.Int64, n int) (before int64) {
	for {
		before = from.Load()
		if from.CompareAndSwap(before, max(before-int64(n), 0)) {
			return before
		}
	}
}

func (d *debit) reset() {
	d.tuples.Store(0)
	d.weight.Store(0)
}

// draw records that tuples are being sent. With blocks, the task takes no input if that overdraws the channel.
func (c *channel) draw(sent cargo, express, blocks bool) {
	if c.edge.Grouping == spec.Return { // a gate always reads its branches' results
		return
	}
	if express {
		c.express.draw(sent)
	}
	c.unread.draw(sent)
	if blocks && c.overdrawn() {
		c.from.credits.overdrawn = append(c.from.credits.overdrawn, c)
	}
}

// repay returns credit. Any goroutine may call it.
func (c *channel) repay(read cargo) {
	x := c.from.x
	freed := c.unread.repay(read) >= x.credit && !c.overdrawn()
	if x.graph.Ranked {
		freed = c.express.repay(read) >= x.credit && !c.express.reaches(x.credit) || freed
	}
	if freed {
		c.from.task.Wake()
	}
}

// ahead returns what a tuple that is sent now would find ahead of it.
func (c *channel) ahead(urgent bool) *debit {
	if urgent {
		return &c.express
	}
	return &c.unread
}

func (c *channel) overdrawn() bool { return c.unread.reaches(c.from.x.credit + c.lent.Load()) }

const (
	// roundTrip is how long credit may take to come back from another worker while the cores are busy.
	roundTrip = 8 * time.Millisecond
	// maxCredits is the most times the usual credit that a channel has.
	maxCredits = 8
)

// lend fits the credit to a message that is about to leave for another worker. The usual credit lasts a quick receiver
// for less than a round trip, and it would stand idle. So small tuples get more: as many as it works off in that time,
// and as fit in the usual credit's bytes. The loan grows only while none of it is in use.
func (c *channel) lend(tuples, bytes int) {
	x := c.from.x
	inTime := int64(roundTrip / x.cfg.Budgets.PaceOf(c.edge.Receiver.ID))
	inBytes := x.credit * weight.Unit * int64(tuples) / int64(bytes)
	loan := max(min(inTime, inBytes, maxCredits*x.credit)-x.credit, 0)
	if loan < c.lent.Load() || !c.unread.reaches(x.credit) {
		c.lent.Store(loan)
	}
}

// openChannels makes the task's channels: for each edge, one to every task that it may send to.
func (p *Port) openChannels() {
	p.channels = map[uint32][]channel{}
	for _, e := range p.task.Component.Outputs {
		first, n := 0, e.Receiver.Parallelism
		if e.Grouping == spec.Forward {
			first, n = p.task.Index, 1
		}
		channels := make([]channel, n)
		for i := range channels {
			c, to := &channels[i], e.Receiver.Task(first+i)
			c.id, c.edge = wire.Channel{Edge: e.ID, From: p.task.ID, To: to}, &p.x.edges[e.ID]
			c.from, c.worker = p, p.x.graph.Placement[to]
		}
		p.channels[e.ID] = channels
	}
}

// channel finds one of the task's channels, or returns nil. Any goroutine may call it.
func (p *Port) channel(id wire.Channel) *channel {
	channels := p.channels[id.Edge]
	if i := int(id.To) - int(channels[0].id.To); i >= 0 && i < len(channels) {
		return &channels[i]
	}
	return nil
}

// ResetChannels forgets all that was sent to a worker that has died, on every lane.
func (p *Port) ResetChannels(worker int) {
	for _, channels := range p.channels {
		for i := range channels {
			if c := &channels[i]; c.worker == worker {
				c.unread.reset()
				c.express.reset()
			}
		}
	}
}

// credits is a task's account of the credit that it lacks as a sender, and owes as a receiver.
type credits struct {
	overdrawn []*channel // some may have been repaid since
	// blocker is the component that the task was last seen blocked by, and blockedAt when.
	blocker   uint16
	blockedAt deadline.Instant
	owed      []repayment
}

type repayment struct {
	id   wire.Channel
	near *channel // nil if the sender is in another worker
	cargo
}

// Blocked reports whether the task must wait for credit before it takes more input. With urgent, that
// is input with a priority.
func (p *Port) Blocked(urgent bool) bool {
	cr := &p.credits
	for len(cr.overdrawn) > 0 {
		last := cr.overdrawn[len(cr.overdrawn)-1]
		cr.blocker, cr.blockedAt = last.edge.Receiver.ID, p.task.Now
		if last.overdrawn() {
			return !urgent || slices.ContainsFunc(cr.overdrawn, func(c *channel) bool { return c.overdrawn() && c.express.reaches(p.x.credit) })
		}
		cr.overdrawn = cr.overdrawn[:len(cr.overdrawn)-1]
	}
	return false
}

// ReportCredit makes a task's progress a wait for credit, if a channel is overdrawn. It changes nothing in the port.
func (p *Port) ReportCredit(progress *stats.TaskProgress) {
	if i := slices.IndexFunc(p.credits.overdrawn, (*channel).overdrawn); i >= 0 {
		progress.Wait, progress.Receiver = stats.WaitCredit, p.credits.overdrawn[i].edge.To
	}
}

// Credit records that a batch's tuples before Next have left the queue. Their sender is repaid at the next
// flush. A batch keeps all its values until the last has left, so its extra weight is repaid only then.
func (p *Port) Credit(e *Envelope) { p.creditUpTo(e, e.Next) }

func (p *Port) creditUpTo(e *Envelope, end int) {
	read := cargo{tuples: end - e.credited}
	if read.tuples <= 0 {
		return
	}
	e.credited = end
	if e.extra > 0 && end == e.Headers.Len() {
		read.extra = e.extra - e.shared
		p.took(e)
	}
	// A task with few senders finds the entry here. One with many sends a few more messages.
	owed := p.credits.owed
	for i := max(0, len(owed)-8); i < len(owed); i++ {
		if owed[i].id == e.Channel {
			owed[i].cargo = cargo{owed[i].tuples + read.tuples, owed[i].extra + read.extra}
			return
		}
	}
	p.credits.owed = append(p.credits.owed, repayment{id: e.Channel, near: e.near, cargo: read})
}

func (p *Port) flushCredits() {
	for _, r := range p.credits.owed {
		if r.near != nil {
			r.near.repay(r.cargo)
			continue
		}
		p.scratch = wire.Credit{Channel: r.id, Tuples: uint32(r.tuples), Extra: uint32(r.extra)}.Append(p.scratch[:0])
		p.x.sendReceipt(r.id.From, p.scratch, p.x.awaitsCredit(r))
	}
	p.credits.owed = p.credits.owed[:0]
}

// awaitsCredit reports whether a sender may be held up without a repayment, or chooses its receivers by their load.
func (x *Exchange) awaitsCredit(r repayment) bool {
	grouping := x.edges[r.id.Edge].Grouping
	return x.sizeable(r.tuples+r.extra) || grouping == spec.Shuffle || grouping == spec.PartialKey
}

// sizeable reports whether a weight counts for something against a channel's credit.
func (x *Exchange) sizeable(w int) bool { return int64(w) >= x.credit/32 }
