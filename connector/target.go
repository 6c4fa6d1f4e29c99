package connector

import (
	"context"
	"strconv"
	"time"

	"github.com/gale-stream/gale/bolt"
)

// Patience is how long one attempt to write an epoch waits for a broker. It suits most targets as their
// [Target.Timeout].
const Patience = 5 * time.Second

// Target is a file, broker or database. It converts each tuple of type T to a message or row of type M, and writes
// those by epoch. Its methods are called one at a time. It may also implement [bolt.OptionChecker],
// [bolt.MoveChecker] and [Totals].
type Target[T, M any] interface {
	// Open returns an error only for a fault that waiting will not fix, such as a wrong password. It succeeds if
	// the target is merely down.
	Open(ctx context.Context, t bolt.Task) error
	// Prepare converts a tuple as it arrives. An error or a panic makes the tuple a dead letter.
	Prepare(v T, level float64) (M, error)
	// Write is called at the end of each epoch that has items. It marks as many items as it can as Written or
	// Refused, and is then called again with the rest. If it returns nil, it must have marked at least one, and
	// the next call comes at once. An error means an outage, and the next call comes after a pause.
	//
	// After a crash, epochs may come again with the same keys and items. To write exactly once, store the key
	// together with the items, and mark the items of a known key as Written. Mark an item as Refused in an earlier
	// call than the one that stores the key, or a crash may lose the dead letter.
	Write(ctx context.Context, key Key, items []Item[M]) error
	// Timeout returns how long one Write may wait, which Write must enforce itself. Build refuses a
	// topology.HangAfter that is too short for it. It is called before Open.
	Timeout() time.Duration
	// Close is called when the task ends, if Open has succeeded.
	Close() error
}

// Totals is a [Target] that keeps results over many epochs, such as sums, and stores their levels.
type Totals[T any] interface {
	// Lack is called before each Write. tuples holds the epoch's tuples that will never be written: they were
	// withheld, or are dead letters that no handler took. level is the highest level that a total may claim.
	//
	// If there are such tuples, Write is called, even with no items, until a call returns nil and refuses nothing.
	Lack(tuples []T, level float64)
}

// Key identifies an epoch. Each task of each run is one writer, whose epoch numbers only rise.
type Key struct {
	Writer string
	Epoch  uint64
}

// ID returns a unique id for the epoch's item with the given index. The id is the same if the epoch is released
// again.
func (k Key) ID(index int) string {
	return k.Writer + "/" + strconv.FormatUint(k.Epoch, 10) + "/" + strconv.Itoa(index)
}

// Item is a tuple that waits to be written. [Target.Write] sets either Written or Refused when it is done with it.
type Item[M any] struct {
	Data M
	// Index is the item's position in its epoch.
	Index   int
	Written bool
	// Refused says why the item can never be written, and makes it a dead letter.
	Refused error
}

// AllWritten marks all the items as Written.
func AllWritten[M any](items []Item[M]) {
	for i := range items {
		items[i].Written = true
	}
}
