package study

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/sim/chart"
	"github.com/gale-stream/gale/internal/sim/stream"
	"github.com/gale-stream/gale/outcome"
)

type streamOutcome struct{ *stream.Result }

func (o streamOutcome) Text() string {
	text := o.headline() + "\n" + o.classes() + "\n" + o.components()
	for _, warning := range o.Warnings {
		text += "\nWarning: " + table.Safe(warning) + "\n"
	}
	return text
}

func (o streamOutcome) headline() string {
	text := fmt.Sprintf("%s on time, at level %s, over %s on %s\nFinished %s roots a second, of %s offered\nBottleneck: %s, busy %s of the time\n",
		table.Percent(o.OnTime), table.Percent(o.Level), table.Seconds(o.Duration), table.Counted(uint64(o.Slots), "slot"),
		table.Figure(o.Throughput), table.Figure(o.Offered), o.bottleneck(), table.Fraction(o.Bottleneck.Utilisation))
	if o.Unread > 0 {
		text += fmt.Sprintf("The source had fallen behind by %s\n", table.Counted(o.Unread, "tuple"))
	}
	return text
}

func (o streamOutcome) bottleneck() string {
	if o.Bottleneck.Supervisor != "" {
		return "the slots on " + o.Bottleneck.Supervisor
	}
	return cmp.Or(o.Bottleneck.Component, "none")
}

func millis(ms float64) string { return table.Seconds(ms / 1000) }

func (o streamOutcome) classes() string {
	type row = stream.ClassResult
	rows := o.Classes
	if len(rows) > 1 {
		rows = append([]row{{Spout: "all", Roots: o.Roots}}, rows...)
	}
	return table.Format(rows, append([]table.Column[row]{
		{Title: "Roots", Left: true, Cell: func(c row) string { return strings.TrimSpace(c.Spout + " " + c.Name) }},
		{Title: "p50", Cell: func(c row) string { return millis(c.Latency.P50) }},
		{Title: "p90", Cell: func(c row) string { return millis(c.Latency.P90) }},
		{Title: "p99", Cell: func(c row) string { return millis(c.Latency.P99) }},
		{Title: "p99.9", Cell: func(c row) string { return millis(c.Latency.P999) }},
	}, view.OutcomeColumns(outcome.Complete, func(c row) outcome.Ledger { return c.Outcomes })...)...)
}

func (o streamOutcome) components() string {
	type row = stream.ComponentResult
	return table.Format(o.Components, append([]table.Column[row]{
		{Title: "Component", Left: true, Cell: func(c row) string { return c.Name }},
		{Title: "Tasks", Cell: func(c row) string { return table.Count(uint64(c.Tasks)) }},
		{Title: "Tuples", Cell: func(c row) string { return table.Count(c.Calls) }},
		{Title: "Busy", Cell: func(c row) string { return table.Fraction(c.Utilisation) }},
		{Title: "Busiest task", Cell: func(c row) string { return table.Fraction(c.Busiest) }},
		{Title: "Wait", Cell: func(c row) string { return millis(c.Wait) }},
	}, view.OutcomeColumns(outcome.Late, func(c row) outcome.Ledger { return c.Misses })...)...)
}

// The panels of a topology's charts.
const (
	ratePanel    = "Roots a second"
	latencyPanel = "Latency (ms)"
)

func (o streamOutcome) Figure() chart.Figure {
	type point = stream.Point
	return chart.Figure{
		XTitle: "seconds", X: each(o.Timeline, func(p point) float64 { return p.At }),
		Panels: []chart.Panel{
			{Title: ratePanel, Series: []chart.Series{
				{Name: "Offered", Y: each(o.Timeline, func(p point) float64 { return p.Offered })},
				{Name: "On time", Y: each(o.Timeline, func(p point) float64 { return p.OnTime })},
			}},
			{Title: latencyPanel, Series: []chart.Series{
				{Name: "p50", Y: each(o.Timeline, func(p point) float64 { return p.P50 })},
				{Name: "p99", Y: each(o.Timeline, func(p point) float64 { return p.P99 })},
			}},
		},
	}
}

func (o streamOutcome) measures() []measure {
	return []measure{
		{"Offered", table.Figure(o.Offered), ratePanel, o.Offered},
		{"Finished", table.Figure(o.Throughput), ratePanel, o.Throughput},
		{"On time", table.Percent(o.OnTime), "On time (%)", 100 * o.OnTime},
		{"p50", millis(o.Latency.P50), latencyPanel, o.Latency.P50},
		{"p99", millis(o.Latency.P99), latencyPanel, o.Latency.P99},
		{title: "Busy", text: table.Fraction(o.Bottleneck.Utilisation)},
		{title: "Bottleneck", text: o.bottleneck()},
	}
}
