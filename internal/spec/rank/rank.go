// Package rank turns priority mappings into a function from a tuple to its priority. Package priority
// is the side of it that users see.
package rank

import (
	"fmt"
	"maps"

	"github.com/gale-stream/gale/internal/spec"
)

// Compiler makes a mapping's function from the values of its keys.
type Compiler[T any] func(values map[string]int) func(T) int64

// Mapping is a [spec.Mapping] with its code.
type Mapping[T any] struct {
	data    spec.Mapping
	compile Compiler[T]
}

// NewMapping copies the values of data. [NewRanker] checks the rest.
func NewMapping[T any](data spec.Mapping, compile Compiler[T]) Mapping[T] {
	return Mapping[T]{data, compile}.With(data.Values)
}

// Spec returns the mapping as plain data. The caller must not change it.
func (m Mapping[T]) Spec() spec.Mapping { return m.data }

// With returns the mapping with other values.
func (m Mapping[T]) With(values map[string]int) Mapping[T] {
	m.data.Values = maps.Clone(values)
	return m
}

// Ranker works out priorities as a spout with its mappings would. It is safe for concurrent use.
type Ranker[T any] struct{ parts []func(T) int64 }

// NewRanker prepares mappings for use, or says what is wrong with one.
func NewRanker[T any](mappings ...Mapping[T]) (*Ranker[T], error) {
	r := new(Ranker[T])
	for _, m := range mappings {
		if err := m.data.Validate(); err != nil {
			return nil, err
		}
		if m.compile == nil {
			return nil, fmt.Errorf("the function of the mapping %s is nil", m.data.Name)
		}
		if len(m.data.Values) > 0 || m.data.Kind == spec.Function {
			r.parts = append(r.parts, m.compile(m.data.Values))
		}
	}
	return r, nil
}

// Rank returns the priority of v.
func (r *Ranker[T]) Rank(v T) int {
	var sum int64
	for _, part := range r.parts {
		sum += part(v)
	}
	return int(min(max(sum, 0), spec.MaxPriority))
}
