package spout

import (
	"context"

	"github.com/gale-stream/gale/internal/call"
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

// Resumable is the type for a constructor to return if it hides that of its [Resumer]. The builder
// goes by that type, and a [Spout] would not tell it that the spout can rewind.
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
