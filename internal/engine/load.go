package engine

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/gale-stream/gale/internal/observe/stats"
)

// flow counts what one task sends down one edge. It is guarded by the task's lock.
type flow struct {
	edge   *edge
	tuples uint64
	keys   keySample
}

func (t *task) newFlow(e *edge) *flow {
	f := &flow{edge: e, keys: keySample{stride: firstStride}}
	t.flows = append(t.flows, f)
	return f
}

// keySample follows the commonest keys. It looks at a few dozen tuples between two readings, however
// many there are.
type keySample struct {
	// One tuple in stride is looked at. taken counts them since the stride was set.
	stride, taken int
	total         float64
	weights       map[string]float64
}

const (
	firstStride      = 64
	samplesPerStride = 64
	keptKeys         = 128
	reportedKeys     = 4
	// fading is what is left of a sample after a reading, of which there are four a second.
	fading = 0.95
)

// keyPicker picks keys for a [keySample] as values are placed, without the task's lock.
type keyPicker struct {
	// One tuple in stride is picked, the next after skip more.
	stride, skip int
	picked       []pickedKey
}

type pickedKey struct {
	text   string
	weight int
}

func (p *keyPicker) pick(key string) {
	if p.picked = append(p.picked, pickedKey{key, p.stride}); len(p.picked)%samplesPerStride == 0 {
		p.stride *= 2
	}
	p.skip = rand.IntN(2*p.stride - 1) // at random, or it would fall into step with its input
}

// take adds what has been picked, and tells the picker how to go on.
func (s *keySample) take(p *keyPicker) {
	for _, key := range p.picked {
		s.add(key)
	}
	clear(p.picked)
	p.picked, p.stride, p.skip = p.picked[:0], s.stride, min(p.skip, 2*s.stride)
}

func (s *keySample) add(key pickedKey) {
	if s.weights == nil || len(s.weights) == keptKeys {
		s.weights = commonest(s.weights, keptKeys/2)
	}
	s.weights[key.text] += float64(key.weight)
	s.total += float64(key.weight)
	if key.weight < s.stride { // it was picked before the stride was doubled
		return
	}
	if s.taken++; s.taken == samplesPerStride {
		s.stride, s.taken = 2*s.stride, 0
	}
}

// read adds the sample to sum, and ages it.
func (s *keySample) read(sum *stats.Keys) {
	sum.Total += s.total
	s.total *= fading
	for key, weight := range s.weights {
		sum.Commonest[key] += weight
		s.weights[key] *= fading
	}
	if s.taken < samplesPerStride/4 {
		s.stride = max(1, s.stride/2)
	}
	s.taken = 0
}

func commonest(weights map[string]float64, n int) map[string]float64 {
	keys := slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return cmp.Compare(weights[b], weights[a]) })
	kept := map[string]float64{}
	for _, key := range keys[:min(n, len(keys))] {
		kept[key] = weights[key]
	}
	return kept
}

// Load returns what the worker's tasks have done. It is meant to be called four times a second.
func (w *Worker) Load() stats.Load {
	load := stats.Load{At: w.clock.local()}
	keys := map[int]*stats.Keys{}
	for _, t := range w.local {
		t.mu.Lock()
		load.Tasks = append(load.Tasks, stats.Task{ID: int(t.id), Calls: t.stats.Calls, Failed: t.failed, Busy: t.stats.Busy})
		for _, f := range t.flows {
			if to := f.edge.To; f.tuples > 0 {
				if keys[to] == nil {
					keys[to] = &stats.Keys{Component: to, Commonest: map[string]float64{}}
				}
				f.keys.read(keys[to])
			}
		}
		t.mu.Unlock()
	}
	for _, k := range keys {
		if k.Commonest = commonest(k.Commonest, reportedKeys); k.Total > 0 {
			load.Keys = append(load.Keys, *k)
		}
	}
	return load
}

// Exhausted reports whether each of the worker's spouts has come to the end of its input.
func (w *Worker) Exhausted() bool {
	return !slices.ContainsFunc(w.local, func(t *task) bool {
		source, ok := t.role.(interface{ sawEOF() bool })
		return ok && !source.sawEOF()
	})
}

func (s *source[T]) sawEOF() bool { return s.intake.sawEOF() }
