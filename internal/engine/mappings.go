package engine

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/spec/rank"
)

// Remap gives the spouts' mappings other values, for the tuples that they emit from now on. They are
// by the spout's name. Its calls must not overlap.
func (w *Worker) Remap(bySpout map[string][]spec.Mapping) error {
	same := func(a, b spec.Mapping) bool { return maps.Equal(a.Values, b.Values) }
	for _, t := range w.local {
		mappings := bySpout[t.c.Name]
		r, ok := t.role.(interface{ remap([]spec.Mapping) error })
		if !ok || len(mappings) == 0 || slices.EqualFunc(mappings, t.c.mapped, same) {
			continue
		}
		if err := r.remap(mappings); err != nil {
			return fmt.Errorf("the priorities of %s: %w", t.c.Name, err)
		}
		t.c.mapped = mappings
	}
	return nil
}

// remap does so for all the component's tasks in the worker, which share one ranker.
func (s *source[T]) remap(values []spec.Mapping) error {
	mappings := slices.Clone(s.part.Mappings)
	if len(values) != len(mappings) {
		return fmt.Errorf("there are values for %d mappings, and it has %d", len(values), len(mappings))
	}
	for i := range mappings {
		mappings[i] = mappings[i].With(values[i].Values)
	}
	ranker, err := rank.NewRanker(mappings...)
	if err != nil {
		return err
	}
	for i := range s.c.Parallelism {
		if sibling, ok := roleAt[*source[T]](s.w, s.c.task(i)); ok {
			sibling.intake.ranking.ranker.Store(ranker)
		}
	}
	return nil
}

// ranking gives tuples their priorities, on the goroutine of their spout.
type ranking[T any] struct {
	ranker     atomic.Pointer[rank.Ranker[T]]
	priorities []uint32
	warned     bool
}

// rank returns the priorities of a prefix of the values, beyond which all are 0, and the highest.
// They are valid until the next call.
func (r *ranking[T]) rank(t *task, values []T) (priorities []uint32, top uint32) {
	ranker := r.ranker.Load()
	if ranker == nil {
		return nil, 0
	}
	r.priorities = r.priorities[:0]
	for len(r.priorities) < len(values) {
		if err := r.rankRest(ranker, values); err != nil {
			r.priorities = append(r.priorities, 0)
			r.warn(t, err)
		}
	}
	end := 0
	for i, p := range r.priorities {
		if p > 0 {
			end, top = i+1, max(top, p)
		}
	}
	return r.priorities[:end], top
}

// rankRest goes on until all are ranked, or a user's function panics.
func (r *ranking[T]) rankRest(ranker *rank.Ranker[T], values []T) (err error) {
	defer guard.Recover(&err)
	for _, v := range values[len(r.priorities):] {
		r.priorities = append(r.priorities, uint32(ranker.Rank(v)))
	}
	return nil
}

func (r *ranking[T]) warn(t *task, err error) {
	if !r.warned {
		r.warned = true
		text := errorText(fmt.Errorf("a priority mapping: %w", err))
		t.w.log.Warn("a tuple could not be ranked, and goes on with priority 0; further ones are not logged", "component", t.c.Name, "error", text)
		t.postErrand(func() { t.stats.NoteError(text) })
	}
}
