package capture

import (
	"cmp"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/engine/timing"
	"github.com/gale-stream/gale/internal/spec"
)

// The simulator's limits on a scenario.
const (
	maxTime   = 24 * time.Hour
	MaxFanOut = 100_000
)

// scenario holds the keys of a scenario file that a capture writes. Package stream reads and documents them.
type scenario struct {
	Kind         string          `yaml:"kind"`
	Seed         uint64          `yaml:"seed"`
	Duration     time.Duration   `yaml:"duration,omitempty"`
	Warmup       time.Duration   `yaml:"warmup,omitempty"`
	Load         float64         `yaml:"load"`
	Workers      int             `yaml:"workers"`
	Slots        int             `yaml:"slots"`
	Budgets      deadline.Rule   `yaml:"budgets"`
	Policy       deadline.Policy `yaml:"policy,omitempty"`
	Ageing       time.Duration   `yaml:"ageing,omitempty"`
	Applications []application   `yaml:"applications,omitempty"`
	Links        links           `yaml:"links,omitempty"`
	Components   []component     `yaml:"components"`
}

type application struct {
	Name   string  `yaml:"name"`
	Weight float64 `yaml:"weight,omitempty"`
}

type links struct {
	Local  times `yaml:"local,omitempty"`
	Remote times `yaml:"remote,omitempty"`
}

type times struct {
	Mean        time.Duration            `yaml:"mean,omitempty"`
	Percentiles map[string]time.Duration `yaml:"percentiles,omitempty"`
}

type component struct {
	Name        string        `yaml:"name"`
	Kind        spec.Kind     `yaml:"kind"`
	Parallelism int           `yaml:"parallelism,omitempty"`
	Inputs      []input       `yaml:"inputs,omitempty"`
	Returns     []input       `yaml:"returns,omitempty"`
	AtLeast     int           `yaml:"at_least,omitempty"`
	Items       int           `yaml:"items,omitempty"`
	Source      source        `yaml:",inline"`
	Calls       calls         `yaml:",inline"`
	Overhead    time.Duration `yaml:"overhead,omitempty"`
}

type source struct {
	Live      bool          `yaml:"live,omitempty"`
	Deadline  time.Duration `yaml:"deadline,omitempty"`
	Margin    time.Duration `yaml:"margin,omitempty"`
	Guarantee float64       `yaml:"guarantee,omitempty"`
	Arrivals  arrivals      `yaml:"arrivals,omitempty"`
	Classes   []class       `yaml:"classes,omitempty"`
}

type arrivals struct {
	Rate float64 `yaml:"rate"`
}

type class struct {
	Name     string  `yaml:"name"`
	Share    float64 `yaml:"share"`
	Priority uint32  `yaml:"priority,omitempty"`
}

type calls struct {
	Cost     times         `yaml:"cost,omitempty"`
	Elastic  bool          `yaml:"elastic,omitempty"`
	Fails    float64       `yaml:"fails,omitempty"`
	Length   time.Duration `yaml:"length,omitempty"`
	Waits    int           `yaml:"waits,omitempty"`
	Shadowed bool          `yaml:"shadowed,omitempty"`
	Detached bool          `yaml:"detached,omitempty"`
}

type input struct {
	From     string        `yaml:"from"`
	Output   string        `yaml:"output,omitempty"`
	Branch   *int          `yaml:"branch,omitempty"`
	Grouping spec.Grouping `yaml:"grouping,omitempty"`
	Tuples   *float64      `yaml:"tuples,omitempty"`
}

// eventRate estimates how many events the simulator needs for one second of the scenario.
func (s *scenario) eventRate() float64 {
	var tuples float64
	rates := map[string]float64{} // a component comes after those that it reads
	items := map[string]int{}
	for _, c := range s.Components {
		rate := c.Source.Arrivals.Rate
		for _, in := range c.Inputs {
			copies := *cmp.Or(in.Tuples, new(1.0))
			if in.Grouping == spec.All {
				copies *= float64(c.Parallelism)
			}
			if in.Branch != nil {
				copies *= float64(max(items[in.From], 1))
			}
			rate += rates[in.From] * copies
		}
		rates[c.Name], items[c.Name] = rate, c.Items
		tuples += rate
	}
	return EventRate(tuples, len(s.Components))
}

// EventRate returns about how many events the simulator needs for a second in which all components
// together get so many tuples. A tuple takes at most three events: its arrival, its call and an ack.
// A renewal of the leases takes about as long as fifty events for each component.
func EventRate(tuples float64, components int) float64 {
	return 3*tuples + min(tuples, 1/timing.RenewEvery.Seconds())*50*float64(components)
}
