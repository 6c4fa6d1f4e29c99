// Package ingest decides which of a spout's tuples become roots, when, and in which epoch: admission,
// shedding, priorities and the cutting of epochs. It is pure. A [Feed] is told of events, and acts through
// a [Host], which is a spout's task in the engine and a model of one in the simulator.
//
// Its invariant is that an epoch can always be cut. Whatever holds admission back, be it a pause or a full
// window, lets through the tuples that the end of the current epoch waits for.
package ingest

import (
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/wire"
)

const (
	// MaxBacklog is how many tuples of a live source, or how much extra weight, wait for admission before the spout
	// is blocked.
	MaxBacklog = 1 << 16
	// minSweepGap is the least time from one sweep of the backlog to the next.
	minSweepGap = 500 * time.Microsecond
)

// Host carries out what a [Feed] decides. It must keep none of the slices and arrivals that it is given.
type Host[T any] interface {
	// Room returns how many more roots it can keep track of.
	Room() int
	// Blocked reports whether it lacks the credit to send ordinary tuples, or with urgent those that have a priority.
	Blocked(urgent bool) bool
	// Halted reports whether the topology is halting, so that no more outcomes may be counted.
	Halted() bool
	// Admit makes roots of the values, with ids from the given one on. The feed must hear of their end.
	Admit(a *Arrival, epoch, id uint64, values []T)
	// Shed drops values that could no longer finish in time.
	Shed(a *Arrival, epoch uint64, values []T)
	// Notify applies the notice of an arrival, in the current epoch. id is the id of its last record.
	Notify(a *Arrival, id uint64)
	// Advance says that the tuples within a count may be sent from now on, which takes the named partition to a position.
	Advance(past partition.Count, name string, next wire.Position)
}

// Config holds the settings of a [Feed].
type Config struct {
	Source *spec.Source
	// Epoch is the length of an epoch, and Ageing how long a tuple may be passed over.
	Epoch, Ageing time.Duration
	// Ranked is set if the spout's tuples may have a priority, and Pooled if it is part of a pool.
	Ranked, Pooled bool
	// Rereads is set if the spout reads again what has not committed, after a worker's death.
	Rereads bool
	// Rewound is set if the topology starts again after a death.
	Rewound bool
	// Tasks is how many tasks its roots can reach. As many roots may be in flight, whatever they weigh.
	Tasks int
}

// Feed takes one spout task's tuples, and admits or sheds them. A method that takes no time goes by the
// latest time that another was given.
type Feed[T any] struct {
	cfg        Config
	host       Host[T]
	partitions *partition.Table
	now        deadline.Instant

	// backlog holds the tuples that have been neither admitted nor shed, in the order of their emission.
	backlog Arrivals[T]
	// taken counts the ordinals that have come into the backlog, and emitted the roots in the ledger.
	taken, emitted uint64
	// sweepAt is when a tuple anywhere in the backlog may have to be shed.
	sweepAt deadline.Instant
	repeats queue.FIFO[repeat[T]]

	window   window
	inFlight int
	heavy    heavyRoots
	overtaking[T]
	epochs epochs
}

// NewFeed returns an empty feed whose first epoch is 1. Each tuple must be added to partitions before the feed takes it.
func NewFeed[T any](cfg Config, host Host[T], partitions *partition.Table) *Feed[T] {
	f := &Feed[T]{cfg: cfg, host: host, partitions: partitions, heavy: heavyRoots{}}
	f.ageing.After = cfg.Ageing
	f.BeginAt(1, 0)
	return f
}

// Start records that the spout begins to read.
func (f *Feed[T]) Start(now deadline.Instant) {
	s := f.cfg.Source
	f.window = newWindow(s.LessMargin(s.Deadline), s.Live, now)
	f.window.least = f.cfg.Tasks
	if f.cfg.Pooled && s.Live {
		f.window.Pool()
	}
}

// Backlog returns how many tuples wait for admission.
func (f *Feed[T]) Backlog() int { return f.backlog.Len() }

// Overloaded reports whether a live source has been offered more than is admitted, for longer than a deadline.
func (f *Feed[T]) Overloaded() bool { return f.cfg.Source.Live && f.window.overloaded() }

// InFlight returns how many roots have been admitted and have not ended.
func (f *Feed[T]) InFlight() int { return f.inFlight }

// Idle reports whether every tuple that was taken has its outcome.
func (f *Feed[T]) Idle() bool { return f.backlog.Len()+f.repeats.Len()+f.inFlight == 0 }

// Taken returns how many ordinals the tuples and notices that were taken have had.
func (f *Feed[T]) Taken() uint64 { return f.taken }

// Emitted returns how many tuples count as roots: a live source's when they are taken, and a waiting
// source's when they are admitted.
func (f *Feed[T]) Emitted() uint64 { return f.emitted }

// Passed returns the ordinal of the oldest tuple that has been neither admitted nor shed.
func (f *Feed[T]) Passed() uint64 {
	if f.backlog.Len() == 0 {
		return f.taken
	}
	a, _ := f.backlog.front()
	return a.First
}

// Wants reports whether the backlog has room for more tuples, and how many the spout may emit before it
// is asked again. A waiting source reads only a little ahead, so that a drain is soon over.
func (f *Feed[T]) Wants() (more bool, readAhead int) {
	most, readAhead := 1, min(f.window.Size(), 2*wire.MaxBatch)
	if f.cfg.Source.Live {
		most, readAhead = MaxBacklog, MaxBacklog/4
	} else if f.cfg.Ranked { // only what has been read can overtake
		most = wire.MaxBatch
	}
	return f.backlog.Len() < most && f.backlog.extra < MaxBacklog, readAhead
}

// Take moves all of some arrivals into the backlog.
func (f *Feed[T]) Take(from *Arrivals[T]) {
	if all := from.All(); len(all) > 0 {
		f.taken += all[len(all)-1].end() - all[0].First
	}
	if f.cfg.Ranked {
		f.rank(from)
	}
	if f.cfg.Source.Live {
		for i, all := 0, from.All(); i < len(all); i++ {
			f.sweepAt = min(f.sweepAt, f.admitBy(&all[i]))
			if all[i].Notice == nil { // a notice's records are counted when it is applied
				f.emitted += uint64(all[i].Count)
			}
		}
	}
	from.MoveTo(&f.backlog)
}

// Ended records that n roots of a cohort have their outcome. Each was in the topology for the time inside,
// and in queues for the time queued.
func (f *Feed[T]) Ended(n int, c *lineage.Cohort, inside, queued time.Duration) {
	f.window.Ended(n, c.Limit(), inside, queued)
	f.countInFlight(-n, c.Epoch, c.Priority, c.Extra)
}

// Burdened records that tuples of its roots, with so much extra weight, have come to wait where no credit bounds them.
func (f *Feed[T]) Burdened(extra int) { f.window.Burdened(extra) }

// Adjust fits the window to the roots that have ended.
func (f *Feed[T]) Adjust(now deadline.Instant) { f.window.Adjust(now) }

func (f *Feed[T]) countInFlight(n int, epoch uint64, priority uint32, extra int) {
	f.inFlight += n
	f.byBand[band(priority)] += n
	f.epochs.of(epoch).inFlight += n
	f.heavy.add(epoch, n*extra)
}

// Alarm returns when there will be something to shed or an epoch to cut, if nothing else happens.
func (f *Feed[T]) Alarm() deadline.Instant {
	if f.backlog.Len() == 0 {
		return f.epochs.cutAt
	}
	a, _ := f.backlog.front()
	at := min(f.sweepAt, f.admitBy(a).Add(1))
	if f.CutWaits() {
		return at
	}
	return min(at, f.epochs.cutAt)
}

// Demand sums up the backlog.
func (f *Feed[T]) Demand() queue.Demand {
	d := queue.Demand{Priority: f.urgent.TopPriority(), Since: deadline.Never}
	if f.backlog.Len() > 0 {
		a, _ := f.backlog.front()
		d.Since, d.Limit, d.Hard = a.At, f.cfg.Source.LessMargin(a.Within), f.admitBy(a) != deadline.Never
	}
	return d
}
