package spout

import (
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/outcome"
)

// Fail counts a record that yields no tuple, such as one that cannot be decoded, as a failed root. The
// position moves past it, unless at is zero. An [Observer] and the stream of missed roots are not told,
// since there is no value to give them.
//
// The topology stops with the cause if a task's first 100 records fail, or all of them.
func (c *Call[T]) Fail(at Position, cause error) { c.miss(outcome.Failed, at, 1, cause) }

// Unknown tells [Call.Lose] that the number of lost records is not known. The level is then 0.
const Unknown = -1

// Lose is like [Call.Fail] for records that the source dropped before they were read, for example through its
// retention limit or a full buffer. They count as lost roots. last is the position of the last of them.
func (c *Call[T]) Lose(last Position, records int64, cause error) {
	if records != 0 {
		c.miss(outcome.Lost, last, records, cause)
	}
}

func (c *Call[T]) miss(o outcome.Outcome, at Position, records int64, cause error) {
	(*call.Source[T])(c).Notify(partition.Notice{
		Outcome: o, Records: records, Cause: cause, Placed: at != Position{}, Partition: at.Partition, Offset: at.Offset,
	})
}
