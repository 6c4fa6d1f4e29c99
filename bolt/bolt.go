// Package bolt is the contract of the components that process tuples.
//
// A bolt is any type with an Execute method. It may also have the methods of [Opener], [io.Closer],
// [Ticker], [EpochEnder] and [OptionChecker], and a shadowed sink those of [WithheldHandler] and
// [Accumulator].
//
// Each task has its own instance and runs one call at a time, so a bolt needs no locks. The
// exception is a bolt added with topology.WaitsOnIO, whose calls overlap.
//
// Within a worker, tuples are handed over in memory. Change neither a value that you were given
// nor one that you have emitted, including what its slices, maps and pointers refer to.
package bolt

import (
	"context"
	"errors"
	"log/slog"
)

// Bolt turns each tuple into any number of others.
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
	// Class is that of the supervisor that it runs on. It is empty in a local run without classes.
	Class string
	// Log carries the names above.
	Log *slog.Logger
	Metrics
}

// Opener is a bolt that needs setting up. No tuple flows until every task is open, and an error
// stops the topology. ctx ends when the worker stops.
type Opener interface {
	Open(ctx context.Context, t Task) error
}

// Ticker is a bolt that acts at the period given by topology.TickEvery, and once more when its
// input ends. Ticks that fall due while the task is busy are merged into one.
//
// What Tick emits has no root and no deadline. It speaks for the epochs since the tick before.
type Ticker[Out any] interface {
	Tick(c *Call[Out]) error
}

// Epoch is a slice of the stream that is judged as one.
type Epoch struct {
	// Number counts from 1, and may skip.
	Number uint64
	// Last is set when no tuple will follow: the input has ended, or the topology is draining.
	Last bool
	// Resumes is set with Last if a later run goes on from this one's keyed state, as after a
	// rebalance. What is still open in that state should then stay there.
	Resumes bool
	// Writer, in a shadowed sink, is with Number the key of the epoch's results. If they are released
	// again after a crash, they have the same key and order. One Writer's numbers only rise, so a sink
	// that stores the highest with the results writes each exactly once.
	Writer string
	// Missing, in a shadowed sink, is the share of all work so far, from 0 to 1, that was lost or is in
	// a withheld result. A total that the sink has added up over all epochs has the level 1 - Missing.
	Missing float64
	// Repeat is set for one extra call in a dead task's successor, under topology.Continue, if the dead task
	// has emitted since the checkpoint. What this call emits is discarded, so the bolt should emit and
	// remove whatever it may have emitted already. Its watermark is the one that the dead task had reached.
	Repeat bool
}

// ErrUnavailable is what EndEpoch wraps in its error if it cannot write for now. It is then called
// again for the same epoch, with a growing pause and for as long as it takes. A line is logged when
// that begins, and one when it ends.
var ErrUnavailable = errors.New("unavailable")

// EpochEnder is a bolt that aggregates. EndEpoch is called once it has seen the whole of an epoch,
// and before it sees any of the next.
//
// If a call takes more than half an epoch, the epochs that end in as long again afterwards are merged
// into the next, so that they do not pile up. Where a checkpoint or a release depends on the call, only
// epochs that bring neither a tuple nor a later watermark are merged. That is so for a bolt with keyed
// state, a shadowed sink, any sink of a topology with checkpoints, and any bolt under rewind.
//
// What EndEpoch emits has no root and no deadline. It speaks for what the bolt has seen since the
// call before, unless it calls [Call.Cumulative]. A shadowed sink hears of an epoch's end after the
// epoch's results have been released or withheld.
type EpochEnder[Out any] interface {
	EndEpoch(c *Call[Out], e Epoch) error
}

// WithheldHandler is a shadowed sink that wants the results that missed their guarantee. They come
// here instead of to Execute, and [Call.Level] says what they reached.
type WithheldHandler[In any] interface {
	Withheld(c *SinkCall, in In) error
}

// Accumulator is a shadowed sink that adds results up over epochs, and so must know which totals lack one.
// Unlike a [WithheldHandler], it does not stand for the user's consent to such a loss.
type Accumulator[In any] interface {
	// Omit is given each result that is withheld, unless the sink is a WithheldHandler.
	Omit(c *SinkCall, in In) error
}
