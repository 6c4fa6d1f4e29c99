package topology

import (
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
)

// AddApplication makes the topology a pool, and adds an application to it: the components and outboxes that
// build adds. Their names are prefixed with the application's name and a dot. So a function that builds a whole
// topology can also build an application, and can do so several times.
//
// Applications share workers, slots, epochs and all [Setting]s. Each has its own ledger and status, can be
// paused alone, and fails alone. Its latency target is the [Deadline] of its spouts.
func AddApplication(b *Builder, name string, build func(*Builder), opts ...ApplicationOption) {
	if build == nil {
		b.fault(NilFunction, name, "the application's function is nil", "give a function that adds its components")
		return
	}
	if b.application != "" {
		b.fault(InvalidWiring, name, "an application is inside another", "call AddApplication outside the other application")
		return
	}
	a := spec.Application{Name: name, Weight: 1}
	for _, o := range opts {
		o.apply(&a)
	}
	b.spec.Applications, b.application = append(b.spec.Applications, a), name
	build(b)
	b.application = ""
}

// ApplicationOption configures an application of a pool.
type ApplicationOption struct{ apply func(*spec.Application) }

// Weight sets an application's share of the slots, in proportion to the other applications' weights. It also
// scales the application's urgency under [Weighted] and [Estimated]. The default is 1.
func Weight(w float64) ApplicationOption {
	return ApplicationOption{func(a *spec.Application) { a.Weight = w }}
}

// PoolPolicy says which application of a pool a free executor serves.
type PoolPolicy string

const (
	// FIFO serves the work that arrived first.
	FIFO PoolPolicy = "fifo"
	// EDF serves the work with the earliest deadline.
	EDF PoolPolicy = "edf"
	// Weighted serves the work that has used most of its deadline, scaled by its [Weight].
	Weighted PoolPolicy = "weighted"
	// Estimated is like Weighted, but also counts the time that the work is expected to take.
	Estimated PoolPolicy = "estimated"
)

// Policy sets how a pool chooses between its applications. The default is [EDF].
func Policy(p PoolPolicy) Setting {
	return Setting{func(s *spec.Spec) { s.Policy = deadline.Policy(p) }}
}
