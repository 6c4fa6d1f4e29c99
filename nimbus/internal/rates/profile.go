// Package rates learns what a topology's components cost on each class of hardware.
//
// The package is pure: it starts no goroutine, reads no clock and does no I/O.
package rates

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Source says where a rate comes from.
type Source string

// The sources.
const (
	Benchmark  Source = "benchmark"
	Production Source = "production"
	// Inferred is an older rate, scaled by a change that was seen elsewhere.
	Inferred Source = "inferred"
	// Failed is a very low stand-in, for a class on which a component's calls failed or its worker crashed.
	Failed Source = "failed"
)

func (s Source) measured() bool { return s == Benchmark || s == Production }

// Rate is how many calls one slot makes in a second.
type Rate struct {
	PerSecond float64 `json:"per_s"`
	Source    Source  `json:"source"`
}

// Profile is what has been measured of a topology, in all or in one interval. It is never changed once it is
// made. It is keyed by names, so it outlives a version.
type Profile struct {
	// Rates is by component and class.
	Rates map[string]map[string]Rate `json:"rates,omitempty"`
	// Flows holds the tuples for each root, by the name of a component or an edge.
	Flows map[string]float64 `json:"flows,omitempty"`
	// Fractions holds the fraction of a component's tuples that each task gets, where the grouping decides
	// that.
	Fractions map[string][]float64 `json:"shares,omitempty"`
}

const (
	// recent is the weight of a sample against all that came before.
	recent = 0.3
	// A rate that differs by this factor has changed, and is not just noisy.
	shift = 1.25
	// A difference below this factor is not worth recording.
	negligible = 1.05
)

func apart(a, b, factor float64) bool { return a > b*factor || b > a*factor }

// Shifted reports whether any rate in sample is far from the same rate in p.
func (p *Profile) Shifted(sample *Profile) bool {
	for component, rates := range sample.Rates {
		for class, rate := range rates {
			if old, known := p.Rates[component][class]; known && apart(old.PerSecond, rate.PerSecond, shift) {
				return true
			}
		}
	}
	return false
}

// Differs reports whether sample differs from p by enough to be worth recording.
func (p *Profile) Differs(sample *Profile) bool {
	for component, rates := range sample.Rates {
		for class, rate := range rates {
			if old := p.Rates[component][class]; old.Source != rate.Source || apart(old.PerSecond, rate.PerSecond, negligible) {
				return true
			}
		}
	}
	for name, flow := range sample.Flows {
		if apart(p.Flows[name], flow, negligible) {
			return true
		}
	}
	for name, fractions := range sample.Fractions {
		if !slices.EqualFunc(p.Fractions[name], fractions, func(a, b float64) bool { return math.Abs(a-b) < negligible-1 }) {
			return true
		}
	}
	return false
}

// Missing returns the rates and flows of sample for which p has none.
func (p *Profile) Missing(sample *Profile) *Profile {
	news := &Profile{Rates: map[string]map[string]Rate{}, Flows: map[string]float64{}}
	for component, rates := range sample.Rates {
		for class, rate := range rates {
			if _, known := p.Rates[component][class]; !known {
				news.set(scheduler.Combination{Component: component, Class: class}, rate)
			}
		}
	}
	for name, flow := range sample.Flows {
		if p.Flows[name] == 0 && flow > 0 {
			news.Flows[name] = flow
		}
	}
	return news
}

// Learn returns p with a sample taken in. A benchmark's figure, or a figure that has shifted, replaces the
// old figure. Any other draws the old figure towards it.
func (p *Profile) Learn(sample *Profile) *Profile {
	next := &Profile{Rates: map[string]map[string]Rate{}, Flows: map[string]float64{}, Fractions: map[string][]float64{}}
	for component, rates := range p.Rates {
		next.Rates[component] = maps.Clone(rates)
	}
	next.infer(sample)
	for component, rates := range sample.Rates {
		if next.Rates[component] == nil {
			next.Rates[component] = map[string]Rate{}
		}
		for class, rate := range rates {
			if old := p.Rates[component][class]; rate.Source == Production && old.Source.measured() {
				rate.PerSecond = follow(old.PerSecond, rate.PerSecond)
			}
			next.Rates[component][class] = rate
		}
	}
	maps.Copy(next.Flows, p.Flows)
	for name, flow := range sample.Flows {
		next.Flows[name] = follow(p.Flows[name], flow)
	}
	maps.Copy(next.Fractions, p.Fractions)
	maps.Copy(next.Fractions, sample.Fractions)
	return next
}

func follow(old, sample float64) float64 {
	if apart(old, sample, shift) {
		return sample
	}
	return old + recent*(sample-old)
}

// infer carries a shift over to the rates that cannot be measured now. If all the components on a class have
// shifted, the class has changed, and its other rates are scaled too. Otherwise the component has changed,
// on every class. Without this, work would leave a slow class only for other work to take its place.
func (p *Profile) infer(sample *Profile) {
	ratios := func(visit func(component, class string, ratio float64)) {
		for component, rates := range sample.Rates {
			for class, rate := range rates {
				if old := p.Rates[component][class]; old.Source.measured() && rate.Source == Production {
					visit(component, class, rate.PerSecond/old.PerSecond)
				}
			}
		}
	}
	byClass, byComponent := map[string][]float64{}, map[string][]float64{}
	ratios(func(_, class string, ratio float64) { byClass[class] = append(byClass[class], ratio) })
	ratios(func(component, class string, ratio float64) {
		byComponent[component] = append(byComponent[component], ratio/common(byClass[class]))
	})
	for component, rates := range p.Rates {
		for class, rate := range rates {
			if factor := common(byClass[class]) * common(byComponent[component]); factor != 1 && rate.Source != Failed {
				rates[class] = Rate{rate.PerSecond * factor, Inferred}
			}
		}
	}
}

// common returns the shift that all the ratios show, or 1.
func common(ratios []float64) float64 {
	switch {
	case len(ratios) > 0 && slices.Min(ratios) > shift:
		return slices.Min(ratios)
	case len(ratios) > 0 && slices.Max(ratios) < 1/shift:
		return slices.Max(ratios)
	}
	return 1
}

// Estimate returns a component's rate on each of the classes, or nil if it has no rate at all. On a class
// where it has not run, it is taken to be a little slower than on the slowest class where it works.
func (p *Profile) Estimate(component string, classes []string) map[string]float64 {
	known := p.Rates[component]
	if len(known) == 0 {
		return nil
	}
	slowest := math.Inf(1)
	for _, rate := range known {
		if rate.Source == Failed { // which stands for its best
			rate.PerSecond /= failedFraction
		}
		slowest = min(slowest, rate.PerSecond)
	}
	rates := make(map[string]float64, len(classes))
	for _, class := range classes {
		rates[class] = cmp.Or(known[class].PerSecond, slowest/shift)
	}
	return rates
}
