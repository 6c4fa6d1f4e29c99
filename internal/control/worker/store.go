package worker

import (
	"context"
	"sync"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// watchedStore passes calls on to a store, and keeps track of how its writes are going. They must not overlap.
type watchedStore struct {
	checkpoint.Store

	mu       sync.Mutex
	progress stats.SaveProgress
}

func (s *watchedStore) Put(ctx context.Context, epoch uint64, chunk []byte) (checkpoint.Ref, error) {
	s.update(func(p *stats.SaveProgress) { p.Storing, p.Error = true, "" })
	defer s.update(func(p *stats.SaveProgress) { *p = stats.SaveProgress{Chunks: p.Chunks + 1} })
	return s.Store.Put(ctx, epoch, chunk)
}

// retrying notes an error after which the store tries again.
func (s *watchedStore) retrying(err error) {
	s.update(func(p *stats.SaveProgress) { p.Error = err.Error() })
}

func (s *watchedStore) update(change func(*stats.SaveProgress)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.progress)
}

// saving returns the progress of the save of an epoch.
func (s *watchedStore) saving(epoch uint64) *stats.SaveProgress {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.progress
	p.Epoch = epoch
	return &p
}
