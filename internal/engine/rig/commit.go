package rig

import (
	"slices"
	"sync"

	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// Committer stands in for nimbus in committing checkpoints.
type Committer struct {
	mu      sync.Mutex
	workers []*engine.Worker
	held    bool
	record  checkpoint.Record
	books   checkpoint.Books
	next    chan struct{} // closed at the next commit
}

// commit commits each checkpoint that all the workers have saved, until they are closed.
func commit(workers []*engine.Worker) *Committer {
	c := &Committer{workers: slices.Clone(workers), next: make(chan struct{})}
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
		close(c.next)
		c.next = make(chan struct{})
	}
}

// Hold stops committing, as when nimbus has no quorum, or starts again.
func (c *Committer) Hold(held bool) { c.update(func() { c.held = held }) }

// suspend stops committing, and returns the function that puts things back as they were.
func (c *Committer) suspend() (resume func()) {
	var was bool
	c.update(func() { was, c.held = c.held, true })
	return func() { c.Hold(was) }
}

// replace puts a worker that has started in the place of a dead one.
func (c *Committer) replace(index int, w *engine.Worker) {
	c.update(func() { c.workers[index] = w })
	go c.watch(w)
}

// Committed returns the latest checkpoint, and the books of its epochs. It is zero if there is none.
func (c *Committer) Committed() (checkpoint.Record, checkpoint.Books) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record, c.books
}

// nextCommit returns a channel that is closed when a later checkpoint commits.
func (c *Committer) nextCommit() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.next
}
