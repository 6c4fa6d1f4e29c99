package study

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/sim/chart"
	"github.com/gale-stream/gale/internal/sim/stream"
)

// measure is one figure of a run. It is charted in its panel, if it has one.
type measure struct {
	title, text string
	panel       string
	value       float64
}

// sweep is the report of runs that differ in one parameter. It has at least one.
type sweep struct {
	Parameter string     `json:"parameter"`
	Runs      []sweepRun `json:"runs"`
}

type sweepRun struct {
	Value  string  `json:"value"`
	Result finding `json:"result"`
}

func (s *sweep) Text() string {
	columns := []table.Column[sweepRun]{{Title: table.Safe(s.Parameter), Cell: func(r sweepRun) string { return r.Value }}}
	for i, m := range s.Runs[0].Result.measures() {
		columns = append(columns, table.Column[sweepRun]{
			Title: m.title, Left: m.title == "Bottleneck", Cell: func(r sweepRun) string { return r.Result.measures()[i].text },
		})
	}
	return table.Format(s.Runs, columns...)
}

// Figure puts rising numbers on a scale, and any other values side by side.
func (s *sweep) Figure() chart.Figure {
	f := chart.Figure{XTitle: s.Parameter, X: each(s.Runs, func(r sweepRun) float64 {
		if x, err := strconv.ParseFloat(r.Value, 64); err == nil && math.Abs(x) < 1e12 {
			return x
		}
		return math.NaN()
	})}
	if slices.ContainsFunc(f.X, math.IsNaN) || !slices.IsSorted(f.X) {
		for i, r := range s.Runs {
			f.X[i], f.Labels = float64(i), append(f.Labels, table.Safe(r.Value))
		}
	}
	for i, m := range s.Runs[0].Result.measures() {
		if m.panel == "" {
			continue
		}
		if len(f.Panels) == 0 || f.Panels[len(f.Panels)-1].Title != m.panel {
			f.Panels = append(f.Panels, chart.Panel{Title: m.panel})
		}
		p := &f.Panels[len(f.Panels)-1]
		p.Series = append(p.Series, chart.Series{Name: m.title, Y: each(s.Runs, func(r sweepRun) float64 { return r.Result.measures()[i].value })})
	}
	return f
}

func each[T any](items []T, of func(T) float64) []float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = of(item)
	}
	return values
}

// search is the result on the fewest slots that met a target, with all that were tried.
type search struct {
	*stream.Result
	Trials []stream.Trial `json:"trials"`
}

func (s *search) sweep() *sweep {
	all := &sweep{Parameter: "Slots"}
	for _, t := range s.Trials {
		all.Runs = append(all.Runs, sweepRun{strconv.Itoa(t.Slots), streamOutcome{t.Result}})
	}
	return all
}

func (s *search) Text() string {
	return fmt.Sprintf("The target is met on %s: %s of %d, with the tasks below\n\n%s\n%s",
		table.Counted(uint64(s.Slots), "slot"), table.Counted(uint64(s.Workers), "worker"), s.Slots/s.Workers,
		s.sweep().Text(), streamOutcome{s.Result}.Text())
}

func (s *search) Figure() chart.Figure { return s.sweep().Figure() }
