package deadline

import (
	"fmt"
	"time"
)

// Policy says which application of a pool a free executor serves next. Each policy is a formula for the urgency
// P of an application's [Work]. All but [FIFO] are from Morisawa, Suzuki and Kitahara.
type Policy string

const (
	// FIFO serves the oldest work, whatever its target: P = A.
	FIFO Policy = "fifo"
	// EDF serves the work whose target ends first: P = A - L.
	EDF Policy = "edf"
	// Weighted serves the work that has used most of its target: P = w A / L.
	Weighted Policy = "weighted"
	// Estimated serves the work that would have used most of its target when done: P = w (A + F) / L.
	Estimated Policy = "estimated"
)

// ParsePolicy returns the policy with the given name, or an error that lists the names.
func ParsePolicy(name string) (Policy, error) {
	switch p := Policy(name); p {
	case FIFO, EDF, Weighted, Estimated:
		return p, nil
	}
	return "", fmt.Errorf("unknown policy %q: use %s, %s, %s or %s", name, FIFO, EDF, Weighted, Estimated)
}

// noTarget stands in for the target of an application that has none, so that its work yields to other
// applications' work, but not for ever.
const noTarget = 10 * time.Second

// Work describes the most urgent thing that an application has waiting.
type Work struct {
	// Age is A: the time since its root arrived.
	Age time.Duration
	// Target is L: the latency that the root is allowed. Zero means 10 seconds.
	Target time.Duration
	// Weight is w: the application's weight. Zero means 1.
	Weight float64
	// Processing is F: how long the work will take once it is served, as lately measured.
	Processing time.Duration
}

// Urgency returns P. The work with the largest P goes first. Values from different policies cannot be compared.
func (p Policy) Urgency(w Work) float64 {
	if w.Target <= 0 {
		w.Target = noTarget
	}
	if w.Weight == 0 {
		w.Weight = 1
	}
	switch p {
	case EDF:
		return (w.Age - w.Target).Seconds()
	case Weighted:
		return w.Weight * float64(w.Age) / float64(w.Target)
	case Estimated:
		return w.Weight * float64(w.Age+w.Processing) / float64(w.Target)
	default:
		return w.Age.Seconds()
	}
}
