// Package bolt defines the components that process tuples.
//
// A bolt is any type with an Execute method. It may also implement [Opener], [io.Closer], [Ticker], [EpochEnder],
// [OptionChecker] and [MoveChecker]. A bolt with keyed [State] may also implement [TimerHandler], and a shadowed sink
// [WithheldHandler] or [Accumulator]. To make a bolt from a function, use [Of], [Map], [Filter], [FlatMap] or [Each].
//
// Each task has its own instance and runs one call at a time, so a bolt needs no locks. The exception is a bolt
// added with topology.WaitsOnIO, whose calls overlap.
//
// Within a worker, tuples are handed over in memory. Do not change a value that you were given or have emitted,
// including what its slices, maps and pointers refer to.
package bolt

import (
	"context"
	"errors"
	"log/slog"
)

// Bolt turns each input tuple into any number of output tuples.
type Bolt[In, Out any] interface {
	// Execute processes one tuple. If it returns an error or panics, what it emitted is discarded
	// and the tuple's root has failed. c is valid until Execute returns.
	Execute(c *Call[Out], in In) error
}

// None is the output type of a bolt that has no main output.
type None struct{}

// Sink is a bolt that acts on tuples and emits none.
type Sink[In any] = Bolt[In, None]

// SinkCall is the call of a [Sink].
type SinkCall = Call[None]

// Task says which instance of which component a bolt or spout is.
type Task struct {
	Topology  string
	Component string
	// Index counts from 0 to Count-1.
	Index, Count int
	// Class is the hardware class of the task's supervisor. It is empty in a local run without classes.
	Class string
	// Log is a logger whose records identify this task.
	Log *slog.Logger
	Metrics
}

// Opener is a bolt that needs setting up. No tuple flows until every task is open, and an error
// stops the topology. ctx ends when the worker stops.
type Opener interface {
	Open(ctx context.Context, t Task) error
}

// Ticker is a bolt that acts at the period given by topology.TickEvery, and once more when its input ends. Ticks
// that fall due while the task is busy are merged into one.
//
// What Tick emits has no root and no deadline. It covers the epochs since the previous tick.
type Ticker[Out any] interface {
	Tick(c *Call[Out]) error
}

// Epoch is a slice of the stream that is judged and committed as one.
type Epoch struct {
	// Number counts from 1, and may skip.
	Number uint64
	// Last is set when no tuple will follow: the input has ended, or the topology is draining.
	Last bool
	// Resumes is set with Last if a later run will go on from this run's keyed state, as after a rebalance. The
	// bolt should then leave unfinished work, such as open windows, in that state.
	Resumes bool
	// HandOver is set with Resumes if other workers take over by themselves, as in a move, a rebalance or a
	// replacement. It is not set when a local run stops with its state in a folder.
	//
	// A bolt whose only memory is keyed state has nothing to do then. Unless it is declared topology.Movable, it
	// sees such an epoch as an ordinary one, so that it cannot take a move for the end of its input.
	HandOver bool
	// Writer is set in a shadowed sink. Writer and Number together identify the epoch's results. If the results
	// are released again after a crash, they have the same Writer, Number and order. One Writer's numbers only
	// rise, so a sink that stores the highest number with the results writes each result exactly once.
	Writer string
	// Missing is set in a shadowed sink. It is the fraction of all work so far, from 0 to 1, that was lost or is
	// in a withheld result. A total that the sink has added up over all epochs has the level 1 - Missing.
	Missing float64
	// Repeat is set for one extra call in the replacement of a dead task, under topology.Continue, if the dead
	// task had emitted anything since the checkpoint. What this call emits is discarded, so the bolt should emit
	// and remove whatever the dead task may have emitted already. The call sees the watermark that the dead task
	// had reached.
	Repeat bool
}

// ErrUnavailable says that a bolt cannot write for now. If EndEpoch returns an error that wraps it, EndEpoch is
// called again for the same epoch, with a growing pause and for as long as it takes. Gale logs the start and the
// end of the outage.
var ErrUnavailable = errors.New("unavailable")

// EpochEnder is a bolt that aggregates. EndEpoch is called once the bolt has seen the whole of an epoch, and
// before it sees any of the next. The exception is a tuple with a hard deadline, which waits for an epoch that is
// held up for at most a quarter of its time.
//
// What EndEpoch emits has no root and no deadline. It covers what the bolt has seen since the previous call,
// unless EndEpoch calls [Call.Cumulative] or [Call.SpeakFor]. In a shadowed sink, EndEpoch is called after the
// epoch's results have been released or withheld.
//
// Slow calls do not pile up. After a call that took more than half an epoch, the epochs that end within the same
// time again are merged into the next. Where a checkpoint or a release depends on the call, only epochs that
// bring neither a tuple nor a later watermark are merged. That applies to a bolt with keyed state, a shadowed
// sink, any sink of a topology with checkpoints, and any bolt under rewind.
type EpochEnder[Out any] interface {
	EndEpoch(c *Call[Out], e Epoch) error
}

// WithheldHandler is a shadowed sink that wants the results that missed their guarantee. They go to Withheld
// instead of Execute, and [Call.Level] says what level they reached.
type WithheldHandler[In any] interface {
	Withheld(c *SinkCall, in In) error
}

// Accumulator is a shadowed sink that adds results up over epochs, and so must know which totals lack a result.
// Unlike a [WithheldHandler], it does not imply that the user accepts withheld results, so the topology may
// still halt instead.
type Accumulator[In any] interface {
	// Omit is given each result that is withheld, unless the sink is a WithheldHandler.
	Omit(c *SinkCall, in In) error
}
