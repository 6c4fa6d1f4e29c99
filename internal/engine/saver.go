package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/wire"
)

const (
	// Checkpoints are at least this far apart, however short the epochs.
	checkpointGap = 100 * time.Millisecond
	// maxSaves is how many of its uncommitted saves a worker offers.
	maxSaves = 32
	// Spouts that depend on commits pause once so many epochs, and so much time, are uncommitted.
	maxUncommitted     = 16
	maxUncommittedTime = 30 * time.Second
)

// saver makes the worker's share of checkpoints. At an epoch's end a task only hands over a piece.
// The saver encodes and stores that on a goroutine of its own, so no tuple waits for the store.
type saver struct {
	w     *Worker
	on    bool
	store checkpoint.Store // nil if nothing is to be stored
	// durable is set if a later run can go on from the checkpoints.
	durable bool
	// every is the least number of epochs from one checkpoint to the next.
	every     uint64
	committed atomic.Uint64
	work      chan struct{}
	saved     chan struct{}

	mu sync.Mutex
	// open holds the epochs up to decided that are to be saved, and have not been.
	open    map[uint64]bool
	decided uint64
	queue   []*share
	saves   []checkpoint.Save

	// The rest belongs to its goroutine. A task's final share stands for all its later ones.
	tasks  int
	shares map[uint64][]*share
	finals []*share
	index  []byte
	object checkpoint.Object
}

// share is one task's part of a checkpoint.
type share struct {
	task  wire.TaskID
	epoch uint64
	last  bool
	piece checkpoint.Piece
	books checkpoint.Books
	// store, if set, writes what the piece is to refer to.
	store func(context.Context, checkpoint.Store, *checkpoint.Piece) error
}

func (s *saver) init(w *Worker, store checkpoint.Store, transient bool) {
	spec := &w.program.spec
	s.w, s.on, s.store, s.every = w, spec.Checkpoints(), store, uint64((checkpointGap+spec.Epoch-1)/spec.Epoch)
	s.durable = s.on && store != nil && !transient
	s.work, s.saved = make(chan struct{}, 1), make(chan struct{}, 1)
	s.open, s.shares = map[uint64]bool{}, map[uint64][]*share{}
	for _, t := range w.local {
		if !t.c.Kind.IsGate() {
			s.tasks++
		}
	}
}

// wants reports whether the worker saves an epoch. While earlier ones are unsaved, the gap doubles
// with each. Workers that are behind by different amounts thus still meet at the same epochs.
func (s *saver) wants(epoch uint64) bool {
	if !s.on {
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

// save hands over the task's share of an epoch, if the worker saves that. fill completes it.
func (t *task) save(epoch uint64, last, resumes bool, fill func(*share)) {
	s := &t.w.saver
	if wanted := s.wants(epoch); t.halted || !wanted && (!last || !s.on) {
		return
	}
	sh := &share{task: t.id, epoch: epoch, last: last, piece: checkpoint.Piece{Component: t.c.Name, Task: t.index, Finished: last && !resumes}}
	fill(sh)
	s.mu.Lock()
	s.queue = append(s.queue, sh)
	s.mu.Unlock()
	nudge(s.work)
}

// run saves until the last save has committed, which counts as one more task having finished.
func (s *saver) run() {
	w := s.w
	var err error
	if s.tasks == 0 {
		err = s.complete(w.base, nil)
	}
	for err == nil && !s.concluded() {
		select {
		case <-w.ctx.Done():
			return
		case <-s.work:
		}
		s.mu.Lock()
		queue := s.queue
		s.queue = nil
		s.mu.Unlock()
		for i := 0; i < len(queue) && err == nil; i++ {
			err = s.take(queue[i])
		}
	}
	if err != nil {
		w.fail(fmt.Errorf("saving a checkpoint: %w", err))
		return
	}
	w.taskFinished()
}

func (s *saver) concluded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := len(s.saves)
	return n > 0 && s.saves[n-1].Last && s.saves[n-1].Epoch <= s.committed.Load()
}

// take stores a share, and saves the epoch that was waiting only for it.
func (s *saver) take(sh *share) error {
	if sh.store != nil && s.store != nil {
		if err := guard.Call(func() error { return sh.store(s.w.ctx, s.store, &sh.piece) }); err != nil {
			return fmt.Errorf("%s: %w", sh.piece.Component, err)
		}
	}
	if sh.store = nil; sh.last {
		s.finals = append(s.finals, sh)
	} else {
		s.shares[sh.epoch] = append(s.shares[sh.epoch], sh)
	}
	if len(s.finals) == s.tasks {
		latest := slices.MaxFunc(s.finals, func(a, b *share) int { return cmp.Compare(a.epoch, b.epoch) })
		return s.complete(latest.epoch, s.finals)
	}
	for _, epoch := range slices.Sorted(maps.Keys(s.shares)) {
		all := slices.Clip(s.shares[epoch])
		for _, final := range s.finals {
			if final.epoch <= epoch {
				all = append(all, final)
			}
		}
		if len(all) < s.tasks {
			break
		}
		if err := s.complete(epoch, all); err != nil {
			return err
		}
	}
	return nil
}

// complete writes the index of an epoch, and offers it for commit.
func (s *saver) complete(epoch uint64, shares []*share) error {
	save := checkpoint.Save{Epoch: epoch, Last: len(s.finals) == s.tasks && !slices.ContainsFunc(shares, func(sh *share) bool { return !sh.last })}
	pieces := make([]checkpoint.Piece, len(shares))
	slices.SortFunc(shares, func(a, b *share) int { return cmp.Compare(a.task, b.task) })
	for i, sh := range shares {
		pieces[i] = sh.piece
		save.Books.Add(&sh.books)
	}
	if s.store != nil && len(pieces) > 0 {
		index, err := checkpoint.EncodeIndex(pieces)
		if err == nil && !bytes.Equal(index, s.index) {
			s.object, err = checkpoint.Write(s.w.ctx, s.store, epoch, index)
		}
		if err != nil {
			return err
		}
		s.index, save.Index = index, s.object
	}
	maps.DeleteFunc(s.shares, func(e uint64, _ []*share) bool { return e <= epoch })

	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.open, func(e uint64, _ bool) bool { return e <= epoch })
	if s.saves = append(s.saves, save); len(s.saves) > maxSaves {
		s.thin()
	}
	nudge(s.saved)
	return nil
}

// thin drops the least round of the older saves. A worker that is far behind saves only round epochs,
// and must still find them here.
func (s *saver) thin() {
	roundness := func(i int) int { return bits.TrailingZeros64(s.saves[i].Epoch / s.every) }
	least := 0
	for i := range maxSaves / 2 {
		if roundness(i) < roundness(least) {
			least = i
		}
	}
	s.saves = slices.Delete(s.saves, least, least+1)
}

// overdue reports whether an epoch is too far ahead of the latest commit.
func (s *saver) overdue(epoch uint64) bool {
	return epoch > s.committed.Load()+max(maxUncommitted, uint64(maxUncommittedTime/s.w.program.spec.Epoch))
}

// Saved receives a value when [Worker.Saves] has more.
func (w *Worker) Saved() <-chan struct{} { return w.saver.saved }

// Saves returns the worker's shares of the checkpoints that have not committed, in order.
func (w *Worker) Saves() []checkpoint.Save {
	s := &w.saver
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saves = slices.DeleteFunc(s.saves, func(save checkpoint.Save) bool { return !save.Last && save.Epoch <= s.committed.Load() })
	return slices.Clone(s.saves)
}

// Commit tells a worker that has started of the latest checkpoint. Its calls must not overlap.
func (w *Worker) Commit(epoch uint64) {
	if epoch <= w.saver.committed.Load() {
		return
	}
	w.saver.committed.Store(epoch)
	nudge(w.saver.work)
	for _, t := range w.local {
		if r, ok := t.role.(interface{ committed() }); ok {
			r.committed()
		}
	}
}
