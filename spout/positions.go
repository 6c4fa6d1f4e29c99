package spout

import (
	"context"
	"fmt"

	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
)

// Position is where a tuple lies in its source.
type Position struct {
	// Partition names a part of the source that one task reads in order, such as a file.
	Partition string
	// Offset rises from tuple to tuple. Consecutive offsets are the cheapest to track.
	Offset int64
}

// Positions holds, for each partition, the offset of the next record to read.
type Positions = map[string]int64

// EmitAt is [Call.EmitTimed] for a tuple with a position. The position is checkpointed, gives the root an id
// that stays the same if it is emitted again, and says which partition's watermark the tuple moves.
func (c *Call[T]) EmitAt(v T, at Position, t Timing) {
	(*call.Source[T])(c).AddAt(&v, at.Partition, at.Offset, (*call.Timing)(&t))
}

// Skip moves a partition's position past offsets that hold nothing to emit, such as a broker's transaction
// records. last is the last of those offsets. They are not roots, and do not lower any level.
func (c *Call[T]) Skip(last Position) {
	(*call.Source[T])(c).Notify(partition.Notice{Placed: true, Partition: last.Partition, Offset: last.Offset})
}

// MaxNote is the size limit of a note for [Call.Annotate], in bytes.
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

// Forget declares that a partition is gone for good. It no longer holds the watermark back, and is dropped from
// the task's checkpoints once all tuples so far have been checkpointed. Each task should forget every vanished
// partition that it was given in Resume, even if another task was to read it.
func (c *Call[T]) Forget(name string) {
	(*call.Source[T])(c).Notify(partition.Notice{Forget: true, Partition: name})
}

// Locator is a spout that can say where a position is, as in "line 7 of a.log", for error messages.
type Locator interface {
	// Locate describes a position. It may be called at the same time as any other method.
	Locate(at Position) string
}

// Unreachable tells [Call.Lag] that the partition's source cannot be reached.
const Unreachable = -1

// Lag reports how many records of a partition are still unread. Until a lag of 0 is reported, the partition is
// not idle and holds the watermark back, even if it has sent nothing.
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

	// StartOver and Refusal are for a source that keeps a position of its own, as a consumer group does. One of
	// them may be set if no checkpoint holds a position of the spout, and the spout feeds keyed state that
	// starts empty.
	//
	// StartOver asks the spout to ignore the source's position, and to read from its configured start. Refusal
	// is the error that Resume or Next should wrap and return if the source's position is past the configured
	// start.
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

// Committer is a [Resumer] that tells its source which records have been processed, for example by acknowledging
// them. The spout is paused while too many epochs are uncommitted.
type Committer interface {
	// Commit is given the positions of the partitions that the task has read, as of a checkpoint that has
	// committed. Its calls overlap Next, but not each other, and the last comes before Close. After an error it
	// is called again, perhaps with later positions.
	Commit(ctx context.Context, through Positions) error
}
