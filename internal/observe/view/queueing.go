package view

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/queueing"
	"github.com/gale-stream/gale/internal/spec"
)

// Observed returns what a status says of the topology that was submitted with the given spec, and
// may have been rebalanced since.
func Observed(submitted *spec.Spec, status *control.Status) *queueing.Observed {
	s := *submitted
	s.Workers, s.Components = cmp.Or(len(status.Workers), s.Workers), slices.Clone(s.Components)
	for i, c := range status.Components[:min(len(status.Components), len(s.Components))] {
		s.Components[i].Parallelism = c.Parallelism
	}
	return &queueing.Observed{Spec: &s, Slots: status.Slots, Stats: &status.Stats, Elapsed: status.Elapsed}
}

// Queueing writes the figures of the queueing model beside the measured ones. f may be nil.
func Queueing(f *queueing.Figures) string {
	if f == nil {
		return ""
	}
	model := func(text string) string {
		if !f.Stable {
			return "unbounded"
		}
		return text
	}
	type row = [3]string
	rows := []row{
		{"utilisation of " + cmp.Or(f.Bottleneck, "the slots"), table.Fraction(f.Utilisation), ""},
		{"roots in the system", model(table.Figure(f.InSystem)), table.Figure(f.MeasuredInSystem)},
		{"response time", model(table.Duration(f.Response)), table.Duration(f.MeasuredResponse)},
		{"busy period", model(table.Duration(f.BusyPeriod)), ""},
	}
	if f.Chance != nil {
		rows = append(rows, row{"on time (model: with no queues)", table.Percent(*f.Chance), table.Percent(f.MeasuredOnTime)})
	}
	text := table.Format(rows,
		table.Column[row]{Title: "Queueing", Left: true, Cell: func(r row) string { return r[0] }},
		table.Column[row]{Title: "Model", Cell: func(r row) string { return r[1] }},
		table.Column[row]{Title: "Measured", Cell: func(r row) string { return r[2] }},
	)
	verdict := "M/M/1"
	if !f.Stable {
		verdict = "Unstable"
	}
	text += fmt.Sprintf("%s: %s roots arrive each second, and %s can be served.\n", verdict, table.Figure(f.Arrival), table.Figure(f.Service))
	if f.Misfit != "" {
		text += "The model does not fit: " + f.Misfit + ".\n"
	}
	return text
}

// Transient is the JSON of the model's distribution of the roots in the system, some time from now.
type Transient struct {
	After time.Duration `json:"after_ns"`
	// Start is the number in flight now.
	Start  int     `json:"start"`
	Mean   float64 `json:"mean"`
	Ranges []Range `json:"ranges"`
	// BusyDensity is the density of the busy period at After, for each second.
	BusyDensity float64 `json:"busy_period_density_per_s"`
}

// Range is the chance that the number of roots is from Least to Most.
type Range struct {
	Least  int     `json:"least"`
	Most   int     `json:"most"`
	Chance float64 `json:"chance"`
}

// LookAhead sets the topology's Transient, for a positive time from now.
func (t *Topology) LookAhead(after time.Duration) error {
	if t.Queueing == nil {
		return errors.New("no root has ended yet, so there are no rates to predict from")
	}
	q, start := t.Queueing.Queue(), int(t.Outcomes.InFlight())
	o, err := q.Transient(start, after.Seconds())
	if err != nil {
		return err
	}
	t.Transient = &Transient{After: after, Start: start, Mean: o.Mean(), BusyDensity: q.BusyDensity(after.Seconds())}
	const ranges, beyond = 12, 1e-4
	first, last := o.Quantile(beyond), o.Quantile(1-beyond)
	for least, width := first, (last-first)/ranges+1; least <= last; least += width {
		t.Transient.Ranges = append(t.Transient.Ranges, Range{least, least + width - 1, o.Between(least, least+width-1)})
	}
	return nil
}

// Text writes the distribution for people. t may be nil.
func (t *Transient) Text() string {
	if t == nil {
		return ""
	}
	return table.Format(t.Ranges,
		table.Column[Range]{Title: "Roots in " + table.Duration(t.After), Left: true, Cell: func(r Range) string {
			if r.Least == r.Most {
				return table.Count(uint64(r.Least))
			}
			return table.Count(uint64(r.Least)) + " to " + table.Count(uint64(r.Most))
		}},
		table.Column[Range]{Title: "Chance", Cell: func(r Range) string { return table.Percent(r.Chance) }},
	) + fmt.Sprintf("From %s now to %s on average. The busy period's density at that time is %.3g a second.\n",
		table.Count(uint64(t.Start)), table.Figure(t.Mean), t.BusyDensity)
}
