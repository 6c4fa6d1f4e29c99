package spout

import (
	"context"
	"fmt"

	"github.com/gale-stream/gale/internal/engine/call"
)

// Position is where a tuple lies in its source.
type Position struct {
	// Partition names a part of the source that one task reads in order, such as a file.
	Partition string
	// Offset rises from tuple to tuple. Steps of one cost least.
	Offset int64
}

// Positions holds, by partition, the offset that follows the last tuple that is accounted for.
type Positions = map[string]int64

// EmitAt is [Call.EmitTimed] for a tuple with a position. The position is checkpointed, gives the
// root an id that is the same on a repeat, and tells whose watermark the tuple moves.
func (c *Call[T]) EmitAt(v T, at Position, t Timing) {
	(*call.Source[T])(c).AddAt(&v, at.Partition, at.Offset, (*call.Timing)(&t))
}

// Skip moves a partition's position past offsets that hold nothing to emit, such as the markers of
// transactions. last is the last of them. They are no roots, and lower no level.
func (c *Call[T]) Skip(last Position) {
	(*call.Source[T])(c).Notify(call.Notice{Placed: true, Partition: last.Partition, Offset: last.Offset})
}

// MaxNote is the most bytes of a note.
const MaxNote = 4 << 10

// Annotate attaches a note to a partition, such as a byte offset or the source's identity. It is stored with
// the position of each tuple that is emitted from now on, until the next note, and a [Preparer] gets it back.
// A note of more than [MaxNote] bytes panics.
func (c *Call[T]) Annotate(partition, note string) {
	if len(note) > MaxNote {
		panic(fmt.Sprintf("a partition's note has %d bytes; the limit is %d", len(note), MaxNote))
	}
	(*call.Source[T])(c).Annotate(partition, note)
}

// Forget declares that a partition is gone for good. It leaves the task's checkpoints once the tuples so far
// are in one, and holds no watermark back. Each task should forget all that are gone of those that it resumed
// from, whoever reads them now.
func (c *Call[T]) Forget(partition string) {
	(*call.Source[T])(c).Notify(call.Notice{Forget: true, Partition: partition})
}

// Locator is a spout that can say where a position is, as in "line 7 of a.log", for error messages.
type Locator interface {
	// Locate may overlap any other call.
	Locate(at Position) string
}

// Unreachable is the lag of a partition that cannot be asked.
const Unreachable = -1

// Lag says how many records of a partition are still unread. Until it is given as 0, the partition
// is not idle and holds the watermark back, even if it has sent nothing.
func (c *Call[T]) Lag(partition string, unread int64) { (*call.Source[T])(c).Lag(partition, unread) }

// Resumer is a spout that can start from a checkpoint. It emits with [Call.EmitAt].
type Resumer interface {
	// Resume is called once, after Open and before the first Next. from holds the partitions of all the
	// spout's tasks, since their number may have changed. It is empty on a first start.
	Resume(ctx context.Context, from Positions) error
}

// Preparer is a [Resumer] that needs more than its positions.
type Preparer interface {
	// Prepare is called once, just before Resume.
	Prepare(r Resumption)
}

// Resumption describes a spout's start.
type Resumption struct {
	// Notes holds the note of each partition that has one. See [Call.Annotate].
	Notes map[string]string

	// These two are for a source that keeps a position of its own, as a consumer group does. One of them may
	// be set if no checkpoint holds a position of the spout, and it feeds keyed state that starts empty.
	//
	// StartOver asks it to ignore that position, and to read from its configured start. Refusal is what
	// Resume or Next should wrap and return if that position is past the configured start.
	StartOver bool
	Refusal   error

	// CommitsAtEnd is set if Commit is called only when the input ends, since the run stores no checkpoints
	// and a bolt keeps the effect of roots in memory.
	CommitsAtEnd bool
}

// Resumable is a [Spout] that is also a [Resumer].
type Resumable[T any] interface {
	Spout[T]
	Resumer
}

// Committer is a [Resumer] that tells its source what has been dealt with, as by an acknowledgement.
// It pauses while too many epochs are uncommitted.
type Committer interface {
	// Commit is given the partitions that the task has read, as of a checkpoint that has committed.
	// Its calls overlap Next, but not each other, and the last comes before Close. After an error it
	// is called again, perhaps with later positions.
	Commit(ctx context.Context, through Positions) error
}
