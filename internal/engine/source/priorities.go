package source

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/spec/rank"
)

// ranker holds the priority mappings of all of one spout's tasks in a worker.
type ranker[T any] struct {
	mappings []rank.Mapping[T]
	// values is what current was made of. It belongs to remap, whose calls must not overlap.
	values  []spec.Mapping
	current atomic.Pointer[rank.Ranker[T]]
}

func (r *ranker[T]) remap(values []spec.Mapping) error {
	same := func(a, b spec.Mapping) bool { return maps.Equal(a.Values, b.Values) }
	if len(values) == 0 || slices.EqualFunc(values, r.values, same) {
		return nil
	}
	if len(values) != len(r.mappings) {
		return fmt.Errorf("there are values for %d mappings, and it has %d", len(values), len(r.mappings))
	}
	mappings := slices.Clone(r.mappings)
	for i := range mappings {
		mappings[i] = mappings[i].With(values[i].Values)
	}
	current, err := rank.NewRanker(mappings...)
	if err != nil {
		return err
	}
	r.values = values
	r.current.Store(current)
	return nil
}

// priorities gives one task's tuples their priorities, on the goroutine of their spout.
type priorities[T any] struct {
	ranker *ranker[T]
	found  []uint32
	warned bool
}

// of returns the priorities of a prefix of the values, beyond which all are 0, and the highest.
// They are valid until the next call.
func (p *priorities[T]) of(t *task.Task, values []T) (priorities []uint32, top uint32) {
	r := p.ranker.current.Load()
	if r == nil {
		return nil, 0
	}
	p.found = p.found[:0]
	for len(p.found) < len(values) {
		if err := p.rankRest(r, values); err != nil {
			p.found = append(p.found, 0)
			p.warn(t, err)
		}
	}
	end := 0
	for i, priority := range p.found {
		if priority > 0 {
			end, top = i+1, max(top, priority)
		}
	}
	return p.found[:end], top
}

// rankRest goes on until all are ranked, or a user's function panics.
func (p *priorities[T]) rankRest(r *rank.Ranker[T], values []T) (err error) {
	defer guard.Recover(&err)
	for _, v := range values[len(p.found):] {
		p.found = append(p.found, uint32(r.Rank(v)))
	}
	return nil
}

func (p *priorities[T]) warn(t *task.Task, err error) {
	if !p.warned {
		p.warned = true
		text := guard.Text(fmt.Errorf("a priority mapping: %w", err))
		t.Log().Warn("a tuple could not be ranked, and goes on with priority 0; further ones are not logged", "error", text)
		t.Port.Do(func() { t.Stats.NoteError(text) })
	}
}
