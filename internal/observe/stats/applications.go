package stats

import (
	"cmp"

	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/perfguard"
)

// Application is what has been counted for one application of a pool.
type Application struct {
	Ledger  outcome.Ledger  `json:"ledger"`
	Tally   perfguard.Tally `json:"tally"`
	Latency Histogram       `json:"latency"`
	// Failure is the first error that has stopped its spouts.
	Failure string `json:"failure,omitempty"`
}

// Add adds the figures of other tasks of the same application.
func (a *Application) Add(other *Application) {
	a.Ledger, a.Tally, a.Latency = a.Ledger.Plus(other.Ledger), a.Tally.Plus(other.Tally), a.Latency.Plus(other.Latency)
	a.Failure = cmp.Or(a.Failure, other.Failure)
}

// Application returns the figures of a pool's i-th application. They are zero until a worker has reported.
func (s *Snapshot) Application(i int) Application {
	if i < len(s.Applications) {
		return s.Applications[i]
	}
	return Application{}
}

func (s *Snapshot) addApplications(other []Application) {
	for i := range other {
		if i == len(s.Applications) {
			s.Applications = append(s.Applications, Application{})
		}
		s.Applications[i].Add(&other[i])
	}
}
