package connector

import (
	"context"
	"strconv"
	"time"

	"github.com/gale-stream/gale/bolt"
)

// Patience is how long a try at an epoch waits for a broker. It suits most as their [Target.Timeout].
const Patience = 5 * time.Second

// Target is a file, broker or database that takes each tuple T in the form M. Its methods are called one
// at a time. It may also be a [bolt.OptionChecker], or keep [Totals].
type Target[T, M any] interface {
	// Open fails for what waiting will not mend. A target that is merely down is no failure.
	Open(ctx context.Context, t bolt.Task) error
	// Prepare is called as a tuple arrives. An error or a panic makes the tuple a dead letter.
	Prepare(v T, level float64) (M, error)
	// Write is called at the end of an epoch that has items. It settles as many as it can, and is then
	// called again with the rest: at once if it returned nil, in which case it must have settled some.
	// An error is an outage, and the next call comes after a pause.
	//
	// After a crash, epochs may come again with the same keys and items. To write exactly once, store the
	// key together with the items, and settle those of a known key as written. An item that is refused
	// should be settled in a call before the one that stores the key, or a crash may lose the dead letter.
	Write(ctx context.Context, key Key, items []Item[M]) error
	// Timeout returns how long one Write may wait, which Write must enforce itself. Build refuses a
	// topology.HangAfter that is too short for it. It is called before Open.
	Timeout() time.Duration
	// Close is called when the task ends, if Open has succeeded.
	Close() error
}

// Totals is a [Target] that keeps results over many epochs, such as sums, and stores their levels.
type Totals[T any] interface {
	// Lack is called before each Write. tuples holds those of the epoch that will never be written: they
	// were withheld, or are dead letters that no handler took. level is the most that a total may claim.
	//
	// If there are such tuples, Write is called until a call has returned nil and refused nothing,
	// even with no items.
	Lack(tuples []T, level float64)
}

// Key names an epoch. The epochs of one writer only rise. A topology has a writer for each run and task.
type Key struct {
	Writer string
	Epoch  uint64
}

// ID names the item of an index in the epoch. It is the same whenever that is released again.
func (k Key) ID(index int) string {
	return k.Writer + "/" + strconv.FormatUint(k.Epoch, 10) + "/" + strconv.Itoa(index)
}

// Item is a tuple that waits to be written. A target settles it by setting Written or Refused.
type Item[M any] struct {
	Data M
	// Index is its place in the epoch.
	Index   int
	Written bool
	// Refused says why it can never be written, and makes it a dead letter.
	Refused error
}

// AllWritten settles the items as written.
func AllWritten[M any](items []Item[M]) {
	for i := range items {
		items[i].Written = true
	}
}
