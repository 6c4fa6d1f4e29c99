package exchange

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/gale-stream/gale/internal/observe/stats"
)

const (
	firstInterval      = 64
	samplesPerInterval = 64
	keptKeys           = 128
	reportedKeys       = 4
	// fading is what is left of a sample after a reading, of which there are four a second.
	fading = 0.95
)

// flow counts what one task sends down one edge.
type flow struct {
	edge   *edge
	tuples uint64
	keys   keySample
}

func (p *Port) newFlow(e *edge) *flow {
	f := &flow{edge: e, keys: keySample{interval: firstInterval}}
	p.flows = append(p.flows, f)
	return f
}

// keyPicker picks keys for a [keySample] as values are placed, without the task's lock.
type keyPicker struct {
	// One tuple in interval is picked, the next after skip more.
	interval, skip int
	picked         []pickedKey
}

type pickedKey struct {
	text   string
	weight int
}

func newKeyPicker() keyPicker { return keyPicker{interval: firstInterval, skip: firstInterval} }

func (p *keyPicker) pick(key string) {
	p.picked = append(p.picked, pickedKey{key, p.interval})
	if len(p.picked)%samplesPerInterval == 0 {
		p.interval *= 2
	}
	p.skip = rand.IntN(2*p.interval - 1) // at random, or it would fall into step with its input
}

// keySample follows the commonest keys. It looks at a few dozen tuples between two readings, however
// many there are.
type keySample struct {
	// One tuple in interval is looked at. taken counts them since the interval was set.
	interval, taken int
	total           float64
	weights         map[string]float64
}

// take adds what has been picked, and tells the picker how to go on.
func (s *keySample) take(p *keyPicker) {
	for _, key := range p.picked {
		s.add(key)
	}
	clear(p.picked)
	p.picked, p.interval, p.skip = p.picked[:0], s.interval, min(p.skip, 2*s.interval)
}

func (s *keySample) add(key pickedKey) {
	if s.weights == nil || len(s.weights) == keptKeys {
		s.weights = commonest(s.weights, keptKeys/2)
	}
	s.weights[key.text] += float64(key.weight)
	s.total += float64(key.weight)
	if key.weight < s.interval { // it was picked before the interval was doubled
		return
	}
	s.taken++
	if s.taken == samplesPerInterval {
		s.interval, s.taken = 2*s.interval, 0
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
	if s.taken < samplesPerInterval/4 {
		s.interval = max(1, s.interval/2)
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

// HotKeys sums the samples of keys that several tasks have sent, by the receiving component.
type HotKeys map[int]*stats.Keys

// Read adds a task's samples, and ages them. It is meant to be called four times a second.
func (h HotKeys) Read(p *Port) {
	for _, f := range p.flows {
		if to := f.edge.To; f.tuples > 0 {
			if h[to] == nil {
				h[to] = &stats.Keys{Component: to, Commonest: map[string]float64{}}
			}
			f.keys.read(h[to])
		}
	}
}

// Commonest returns the commonest few keys of each component that has any.
func (h HotKeys) Commonest() (all []stats.Keys) {
	for _, k := range h {
		if k.Total > 0 {
			all = append(all, stats.Keys{Component: k.Component, Total: k.Total, Commonest: commonest(k.Commonest, reportedKeys)})
		}
	}
	return all
}
