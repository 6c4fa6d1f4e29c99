package exchange

import (
	"math/rand/v2"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/perfguard"
)

// Handlers holds what a task does with each kind of message. It has nil for the kinds that it does not
// get. All are called under the task's lock.
type Handlers struct {
	Receiver  Receiver
	Owner     Owner
	Canceller Canceller
	Shadow    Shadow
	Pauser    Pauser
	Asker     *timing.Asker
	// MissedAggregate hears of each miss of a tuple that has no root, and so no owner to tell.
	MissedAggregate func(wire.Cause)
}

// Receiver is a task that has inputs.
type Receiver interface{ Accept(m Message) }

// Owner is a spout or gate, which hears how its tuples have ended.
type Owner interface{ Acknowledge(a *wire.Acks) }

// Canceller is a task that can stand in a branch. It drops the work of forks that have been decided,
// also while a call runs.
type Canceller interface{ CancelForks(c *wire.Cancel) }

// Shadow is a shadowed sink, which hears how the roots of each epoch have ended.
type Shadow interface{ Settled(m *wire.Settled) }

// Pauser is a spout, which hears whether the shadow stores downstream are full.
type Pauser interface{ Pause(m *wire.Pause) }

// Port is one task's connection to the others: its mailbox, and all that it has yet to send. It is the
// task's [sched.Mail]. The task's lock guards it, but for the methods that say otherwise.
type Port struct {
	// TTuples gathers what a spout or gate tells the deadline bolt ahead of its tuples.
	TTuples timing.Announcer
	// Split holds the tuples that are being passed on.
	Split lineage.Split
	// HandOvers gathers how long batches have taken to be collected.
	HandOvers stats.Sketch

	x        *Exchange
	task     *sched.Task
	stats    *stats.Component
	handlers Handlers
	mailbox  mailbox
	samplers [trace.Followed]trace.Sampler // by interest

	channels map[uint32][]channel // by edge; never changes
	// detachments holds the edges that lead to detached bolts.
	detachments map[uint32]*detachment
	routers     []flusher
	flows       []*flow
	credits     credits
	hoard       hoard
	acks        []*wire.Acks
	cancel      wire.Cancel
	failed      uint64 // tuples
	// missedLast is set while the latest tuple that the task has dealt with is one that it missed.
	missedLast bool
	// damage is to the task's open epochs, by work of its own.
	damage map[uint64]perfguard.Damage
	marker wire.Marker // the latest that was sent

	// full is set if a batch is full or urgent. sendBy is when what has been gathered must leave, for its hard deadlines.
	full   bool
	sendBy deadline.Instant
	// unsent is the extra weight of what has been gathered.
	unsent int

	writer  wire.TupleWriter
	scratch []byte
}

type flusher interface{ flush() }

// Connect makes p the port of a task, which counts what it sends and fails in the given figures.
func (x *Exchange) Connect(p *Port, t *sched.Task, figures *stats.Component) {
	p.x, p.task, p.stats, p.sendBy = x, t, figures, deadline.Never
	p.TTuples, p.Split = x.cfg.Budgets.NewAnnouncer(t.ID), lineage.NewSplit(rand.Uint64())
	p.samplers[trace.Sampled].Free, p.samplers[trace.Named].Free = freeHops, freeHops
	p.hoard.byEpoch = t.Component.Shadowed()
	p.openChannels()
	x.ports[t.ID], x.local[t.Component.ID] = p, append(x.local[t.Component.ID], p)
}

// Handle says what the task does with its mail. It must come before any does.
func (p *Port) Handle(h Handlers) { p.handlers = h }

// SendBy returns when a tuple must leave its task. With a priority, it does not wait. With a hard deadline,
// which is otherwise Never, it may wait for company for a sixteenth of the time that it has left.
func SendBy(priority uint32, hard, now deadline.Instant) deadline.Instant {
	switch {
	case priority > 0:
		return now
	case hard != deadline.Never:
		return now.Add(hard.Sub(now) / 16)
	}
	return deadline.Never
}

// gathered records that there is something to send for tuples with the given terms.
func (p *Port) gathered(terms *wire.Terms) {
	p.full = p.full || terms.Priority > 0
	if terms.Hard {
		p.sendBy = min(p.sendBy, SendBy(terms.Priority, terms.Deadline, p.task.Now))
	}
}

// FlushDue reports whether some of what has been gathered must leave now.
func (p *Port) FlushDue() bool { return p.full || p.task.Now >= p.sendBy || p.unsent >= wire.MaxBatch }

// BeforeCall sees to it that what has been gathered does not wait too long behind a call of about the given length.
func (p *Port) BeforeCall(length time.Duration) {
	switch {
	case p.sendBy == deadline.Never:
	case p.task.Now.Add(length) >= p.sendBy:
		p.Flush()
	default: // it may be slow all the same
		p.task.InspectAt(p.sendBy)
	}
}

// Flush sends all that has been gathered. The task's reading of the clock must be fresh.
func (p *Port) Flush() {
	p.TTuples.Flush()
	for _, r := range p.routers {
		r.flush()
	}
	p.flushAcks()
	p.flushCredits()
	p.flushCancel()
	p.full, p.sendBy, p.unsent = false, deadline.Never, 0
}

// Report adds what the task has sent to a snapshot, and what its receivers have yet to take.
func (p *Port) Report(s *stats.Snapshot) {
	for _, f := range p.flows {
		s.Edges[f.edge.ID] += f.tuples
	}
	for id, d := range p.detachments {
		d.report(&s.Components[p.x.edges[id].To])
	}
	for _, e := range p.task.Component.Outputs {
		channels := p.channels[e.ID]
		for i := range channels {
			s.Components[e.To].Queue += uint64(channels[i].unread.tuples.Load())
		}
	}
}
