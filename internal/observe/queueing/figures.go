package queueing

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/spec"
)

// Figures is a topology seen as an [MM1], beside what it has measured. Scripts rely on its JSON.
// The fields are those of gale.Queueing, which describes them.
type Figures struct {
	Arrival     float64 `json:"arrival_per_s"`
	Service     float64 `json:"service_per_s"`
	Bottleneck  string  `json:"bottleneck,omitempty"`
	Utilisation float64 `json:"utilisation"`
	Stable      bool    `json:"stable"`

	InSystem   float64       `json:"in_system,omitempty"`
	Response   time.Duration `json:"response_ns,omitempty"`
	BusyPeriod time.Duration `json:"busy_period_ns,omitempty"`
	Chance     *float64      `json:"deadline_chance,omitempty"`

	MeasuredInSystem float64       `json:"measured_in_system"`
	MeasuredResponse time.Duration `json:"measured_response_ns"`
	MeasuredOnTime   float64       `json:"measured_on_time"`
	Misfit           string        `json:"misfit,omitempty"`
}

// Queue returns the model.
func (f *Figures) Queue() MM1 { return MM1{Arrival: f.Arrival, Service: f.Service} }

const (
	// fewRoots is how many roots must have ended before the model's fit is judged.
	fewRoots = 100
	// tolerance is by what factor the model's response time may miss the measured one.
	tolerance = 1.5
)

// Figures returns nil while nothing has been measured. The one server of the model is the topology's
// bottleneck: the tasks of a component, or all slots.
func (o *Observed) Figures() *Figures {
	if !o.Informative() {
		return nil
	}
	bottleneck, busy := o.bottleneck()
	if busy <= 0 {
		return nil
	}
	ledger := o.Stats.Ledger
	f := &Figures{
		Arrival: float64(ledger.Emitted) / o.Elapsed.Seconds(), Service: o.served() / busy, Bottleneck: bottleneck,
		MeasuredResponse: o.Stats.Latency.Mean(), MeasuredOnTime: float64(ledger.Complete+ledger.Partial) / float64(ledger.Settled()),
		Chance: o.chance(),
	}
	q := f.Queue()
	f.MeasuredInSystem, f.Utilisation = f.Arrival*f.MeasuredResponse.Seconds(), q.Utilisation()
	if f.Stable = f.Utilisation < 1; f.Stable {
		f.InSystem, f.Response, f.BusyPeriod = q.InSystem(), duration(q.Response()), duration(q.BusyPeriod())
	}
	f.Misfit = o.misfit(f)
	return f
}

func duration(seconds float64) time.Duration {
	return time.Duration(min(seconds, 1e9) * float64(time.Second))
}

// bottleneck returns the component whose tasks were busiest, or "" for the slots, and the busy seconds of each
// such task or slot.
func (o *Observed) bottleneck() (name string, busy float64) {
	var turns time.Duration
	for i := range o.Spec.Components {
		c, counted := &o.Spec.Components[i], &o.Stats.Components[i]
		turns += counted.Profile.Turns
		own := max(counted.Profile.Turns.Seconds(), counted.Busy.Seconds()/float64(max(c.Calls.Waits, 1)))
		if len(c.Inputs) == 0 || slices.ContainsFunc(c.Inputs, func(in spec.Input) bool { return in.Grouping != spec.Global }) {
			own /= float64(c.Parallelism)
		}
		if own > busy {
			name, busy = c.Name, own
		}
	}
	if slots := turns.Seconds() / float64(o.Spec.Workers*o.Slots); slots > busy {
		return "", slots
	}
	return name, busy
}

// misfit says why the model does not describe the topology, if it does not.
func (o *Observed) misfit(f *Figures) string {
	waiting := slices.ContainsFunc(o.Spec.Components, func(c spec.Component) bool { return c.Kind == spec.Spout && !c.Source.Live })
	switch ratio := float64(f.MeasuredResponse) / float64(max(f.Response, 1)); {
	case o.served() < fewRoots:
		return "it describes a steady flow, and too few roots have ended"
	case f.Stable && ratio <= tolerance && ratio >= 1/tolerance:
		return ""
	case waiting && f.Utilisation > 0.5:
		return "a waiting source is slowed to what the topology takes, so its arrivals are not Poisson"
	case !f.Stable:
		return ""
	case ratio > 1:
		return "roots also spend time away from the bottleneck, share it between tasks, or come in bursts"
	}
	return "arrivals or calls are more regular than exponential ones"
}
