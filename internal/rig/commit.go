package rig

import (
	"context"
	"slices"
	"sync"

	"github.com/gale-stream/gale/internal/checkpoint"
	"github.com/gale-stream/gale/internal/engine"
)

// Committer stands in for nimbus in committing checkpoints.
type Committer struct {
	mu      sync.Mutex
	workers []*engine.Worker
	held    bool
	record  checkpoint.Record
	books   checkpoint.Books
}

// Commit commits each checkpoint that all the workers have saved, until they are closed.
func Commit(workers []*engine.Worker) *Committer {
	c := &Committer{workers: slices.Clone(workers)}
	for _, w := range workers {
		go c.watch(w)
	}
	return c
}

func (c *Committer) watch(w *engine.Worker) {
	for {
		select {
		case <-w.Context().Done():
			return
		case <-w.Saved():
			c.update(func() {})
		}
	}
}

// update makes a change, and commits what can be.
func (c *Committer) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	var saves [][]checkpoint.Save
	for _, w := range c.workers {
		saves = append(saves, w.Saves())
	}
	if record, books, ok := checkpoint.Agree(saves, c.record.Epoch); ok && !c.held {
		c.record, c.books = record, books
		for _, w := range c.workers {
			w.Commit(record.Epoch)
		}
	}
}

// Hold stops committing, as when nimbus has no quorum, or starts again.
func (c *Committer) Hold(held bool) { c.update(func() { c.held = held }) }

// Replace puts a worker that has started in the place of a dead one.
func (c *Committer) Replace(index int, w *engine.Worker) {
	c.update(func() { c.workers[index] = w })
	go c.watch(w)
}

// Committed returns the latest checkpoint, and the books of its epochs. It is zero if there is none.
func (c *Committer) Committed() (checkpoint.Record, checkpoint.Books) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record, c.books
}

// Store is a [checkpoint.Store] in memory. Its zero value is ready.
type Store struct {
	mu     sync.Mutex
	chunks map[checkpoint.Ref][]byte
}

// Put keeps a copy of a chunk.
func (s *Store) Put(_ context.Context, epoch uint64, chunk []byte) (checkpoint.Ref, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.chunks == nil {
		s.chunks = map[checkpoint.Ref][]byte{}
	}
	ref := checkpoint.NewRef("rig", epoch, chunk)
	s.chunks[ref] = slices.Clone(chunk)
	return ref, nil
}

// Get returns a chunk itself.
func (s *Store) Get(_ context.Context, ref checkpoint.Ref) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if chunk, ok := s.chunks[ref]; ok {
		return chunk, nil
	}
	return nil, checkpoint.ErrMissing
}
