package study

import (
	"fmt"
	"strconv"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/sim/batch"
	"github.com/gale-stream/gale/internal/sim/chart"
)

type batchOutcome struct{ *batch.Result }

func (o batchOutcome) Text() string {
	headline := "Stable: the jobs keep up"
	if !o.Stable {
		headline = fmt.Sprintf("Unstable: the scheduling delay grows by %.2f s a batch", o.DelayGrowth)
	}
	rows := [][2]string{
		{"Batches", table.Count(uint64(o.Batches))},
		{"Empty", table.Fraction(o.EmptyShare)},
		{"Utilisation", table.Fraction(o.Utilisation)},
		{"Mean processing time", table.Seconds(o.MeanProcessing)},
		{"Mean scheduling delay", table.Seconds(o.MeanDelay)},
		{"Longest scheduling delay", table.Seconds(o.MaxDelay)},
		{"Containers granted", table.Count(uint64(o.Granted))},
		{"Containers refused", table.Count(uint64(o.Refused))},
	}
	return headline + "\n\n" + table.Format(rows,
		table.Column[[2]string]{Title: "Figure", Left: true, Cell: func(row [2]string) string { return row[0] }},
		table.Column[[2]string]{Title: "Value", Cell: func(row [2]string) string { return row[1] }},
	)
}

func (o batchOutcome) Figure() chart.Figure {
	series := func(of func(batch.Point) float64) []chart.Series { return []chart.Series{{Y: each(o.Timeline, of)}} }
	return chart.Figure{
		XTitle: "batch", X: each(o.Timeline, func(p batch.Point) float64 { return float64(p.Batch) }),
		Panels: []chart.Panel{
			{Title: "Scheduling delay (s)", Series: series(func(p batch.Point) float64 { return p.Delay })},
			{Title: "Processing time (s)", Series: series(func(p batch.Point) float64 { return p.Processing })},
		},
	}
}

func (o batchOutcome) measures() []measure {
	return []measure{
		{title: "Stable", text: strconv.FormatBool(o.Stable)},
		{"Utilisation", table.Fraction(o.Utilisation), "Utilisation (%)", 100 * o.Utilisation},
		{title: "Empty", text: table.Fraction(o.EmptyShare)},
		{"Processing", table.Seconds(o.MeanProcessing), "Mean processing time (s)", o.MeanProcessing},
		{"Delay", table.Seconds(o.MeanDelay), "Mean scheduling delay (s)", o.MeanDelay},
		{title: "Growth", text: fmt.Sprintf("%.2f s", max(o.DelayGrowth, 0))},
	}
}
