package rig

import (
	"context"
	"slices"
	"sync"

	"github.com/gale-stream/gale/internal/state/checkpoint"
)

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
