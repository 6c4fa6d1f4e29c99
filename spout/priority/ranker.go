package priority

import (
	"fmt"

	"github.com/gale-stream/gale/topology/spec"
)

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
