package topology

import (
	"time"

	"github.com/gale-stream/gale/internal/engine/source"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/spec/rank"
	"github.com/gale-stream/gale/spout/priority"
)

// Prioritize gives each tuple of a spout's stream a priority: the sum of what the mappings give it. All tuples
// that derive from it inherit the priority, and in every queue the higher priority goes first. Nothing is
// dropped for its priority, and tuples of equal priority keep their order.
//
// A tuple whose mapping panics goes on with priority 0, and the report shows the first such panic.
func Prioritize[T any](of Stream[T], mappings ...priority.Mapping[T]) {
	n := of.from
	if n == nil {
		return
	}
	part, ok := n.part.(*source.Spout[T])
	if !ok || of.output != spec.MainOutput {
		of.b.fault(InvalidWiring, n.Name, "only the tuples that a spout emits can be given priorities", "call Prioritize with the stream that AddSpout returned")
		return
	}
	for _, given := range mappings {
		m := rank.Mapping[T](given)
		if _, err := rank.NewRanker(m.With(nil)); err != nil && spec.ValidName(m.Spec().Name) { // the spec checks the rest
			of.b.fault(NilFunction, n.Name, err.Error(), "give a function")
		}
		part.Mappings, n.Mappings = append(part.Mappings, m), append(n.Mappings, m.Spec())
	}
}

// Ageing sets how long a tuple may be passed over for more urgent tuples in any one queue. After that, the queue
// serves its oldest tuple every other time. The default is a second.
func Ageing(d time.Duration) Setting { return Setting{func(s *spec.Spec) { s.Ageing = nonZero(d) }} }
