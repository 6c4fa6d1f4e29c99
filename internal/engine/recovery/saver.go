package recovery

import (
	"context"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/base/wake"
	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/wire"
)

const (
	// Checkpoints are at least this far apart, however short the epochs.
	checkpointGap = 100 * time.Millisecond
	// MaxUncommittedSaves is how many of its uncommitted saves a worker offers.
	MaxUncommittedSaves = 32
	// Spouts that depend on commits pause once so many epochs, and so much time, are uncommitted.
	maxUncommitted     = 16
	maxUncommittedTime = 30 * time.Second
)

// Snapshot is one task's part of a checkpoint, as the task hands it over.
type Snapshot struct {
	Task  wire.TaskID
	Epoch uint64
	// Last is set if the task has ended. The snapshot then stands for all later epochs too.
	Last  bool
	Piece checkpoint.Piece
	Books checkpoint.Books
	// Store, if set, writes what the piece is to refer to. It runs later, on the saver's goroutine.
	Store func(context.Context, checkpoint.Store, *checkpoint.Piece) error
}

// Saver makes a worker's part of each checkpoint, which is called a save. At an epoch's end a task only
// hands over a snapshot. The saver encodes and stores that on a goroutine of its own, so no tuple waits
// for the store. It is safe for concurrent use.
type Saver struct {
	// On is set if the topology takes checkpoints.
	On bool
	// Store is nil if they hold nothing.
	Store checkpoint.Store
	// Durable is set if a later run can go on from them.
	Durable bool

	epoch time.Duration
	// every is the least number of epochs from one checkpoint to the next.
	every       uint64
	committed   atomic.Uint64
	work, saved wake.Signal
	assembler   assembler // belongs to Run

	mu sync.Mutex
	// open holds the epochs up to decided that are to be saved, and have not been.
	open    map[uint64]bool
	decided uint64
	queue   []*Snapshot
	saves   []checkpoint.Save
}

// NewSaver returns the saver of a worker. With transient, no later run goes on from the store.
func NewSaver(g *graph.Graph, store checkpoint.Store, transient bool) *Saver {
	on, epoch := g.Spec.Checkpoints() || store != nil && g.Spec.Replays(), g.Spec.Epoch
	s := &Saver{
		On: on, Store: store, Durable: on && store != nil && !transient,
		epoch: epoch, every: uint64((checkpointGap + epoch - 1) / epoch),
		work: wake.NewSignal(), saved: wake.NewSignal(), open: map[uint64]bool{},
		assembler: assembler{store: store, byEpoch: map[uint64][]*Snapshot{}},
	}
	for id, c := range g.ByTask {
		if g.Placement[id] == g.Self && c.Saved() {
			s.assembler.tasks++
		}
	}
	return s
}

// Wants reports whether the worker saves an epoch. While earlier epochs are unsaved, the gap doubles
// with each. Workers that are behind by different amounts thus still meet at the same epochs.
func (s *Saver) Wants(epoch uint64) bool {
	if !s.On {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if epoch > s.decided {
		const tolerated, most = 2, 32
		s.decided = epoch
		if epoch%(s.every<<min(max(0, len(s.open)-tolerated), most)) == 0 {
			s.open[epoch] = true
		}
	}
	return s.open[epoch]
}

// Add takes a task's snapshot of an epoch that is wanted, or of its last.
func (s *Saver) Add(snapshot *Snapshot) {
	s.mu.Lock()
	s.queue = append(s.queue, snapshot)
	s.mu.Unlock()
	s.work.Raise()
}

// Run saves until the last save has committed, or ctx ends. A worker with no task that has snapshots
// makes one save, of the epoch base.
func (s *Saver) Run(ctx context.Context, base uint64) error {
	if s.assembler.tasks == 0 {
		s.offer(checkpoint.Save{Epoch: base, Last: true})
	}
	for !s.concluded() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.work:
		}
		s.mu.Lock()
		snapshots := s.queue
		s.queue = nil
		s.mu.Unlock()
		for _, snapshot := range snapshots {
			if err := s.assembler.add(ctx, snapshot, s.offer); err != nil {
				return fmt.Errorf("saving a checkpoint: %w", err)
			}
		}
	}
	return nil
}

func (s *Saver) concluded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.savedLast() && s.saves[len(s.saves)-1].Epoch <= s.Committed()
}

func (s *Saver) savedLast() bool { return len(s.saves) > 0 && s.saves[len(s.saves)-1].Last }

// offer makes a save available for commit.
func (s *Saver) offer(save checkpoint.Save) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.open, func(e uint64, _ bool) bool { return e <= save.Epoch })
	s.saves = append(s.saves, save)
	if len(s.saves) > MaxUncommittedSaves {
		s.thin()
	}
	s.saved.Raise()
}

// thin drops the least round of the older saves. A worker that is far behind saves only round epochs,
// and must still find them here.
func (s *Saver) thin() {
	roundness := func(i int) int { return bits.TrailingZeros64(s.saves[i].Epoch / s.every) }
	least := 0
	for i := range MaxUncommittedSaves / 2 {
		if roundness(i) < roundness(least) {
			least = i
		}
	}
	s.saves = slices.Delete(s.saves, least, least+1)
}

// Saved receives a value when Saves has more.
func (s *Saver) Saved() <-chan struct{} { return s.saved }

// Saves returns the saves that have not committed, in order.
func (s *Saver) Saves() []checkpoint.Save {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saves = slices.DeleteFunc(s.saves, func(save checkpoint.Save) bool { return !save.Last && save.Epoch <= s.Committed() })
	return slices.Clone(s.saves)
}

// Unsaved returns the oldest epoch that is to be saved and has not been. Once the worker's tasks have
// finished, their last epoch is such an epoch.
func (s *Saver) Unsaved(finished bool) (epoch uint64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) > 0 {
		return slices.Min(slices.Collect(maps.Keys(s.open))), true
	}
	return s.decided, s.On && finished && !s.savedLast()
}

// Commit records the epoch of the latest checkpoint.
func (s *Saver) Commit(epoch uint64) {
	s.committed.Store(epoch)
	s.work.Raise()
}

// Committed returns the epoch of the latest checkpoint.
func (s *Saver) Committed() uint64 { return s.committed.Load() }

// Overdue reports whether an epoch is too far ahead of the latest checkpoint.
func (s *Saver) Overdue(epoch uint64) bool {
	return epoch > s.Committed()+max(maxUncommitted, uint64(maxUncommittedTime/s.epoch))
}
