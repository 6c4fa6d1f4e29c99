package main

import (
	"flag"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
)

var (
	benchFile = flag.String("file", "", "the `path` of rows for BenchmarkJob, in place of the synthetic ones")
	benchRate = flag.Float64("rate", 0, "make BenchmarkJob a live source of this many `rows` a second")
)

// BenchmarkJob runs the whole job in this process, where it can be profiled.
func BenchmarkJob(b *testing.B) {
	var files []string
	if *benchFile != "" {
		files = []string{*benchFile}
	}
	for name, workers := range map[string]int{"one worker": 1, "two workers": 2} {
		b.Run(name, func(b *testing.B) {
			var rows uint64
			for b.Loop() {
				var j job
				j.declare(flag.NewFlagSet("", flag.PanicOnError))
				if j.rate = *benchRate; j.rate > 0 {
					j.guarantee = 0 // so that a run which sheds has an answer too
				}
				t, err := topology.Build("mobile", func(tb *topology.Builder) { require.NoError(b, j.build(tb, files)) }, topology.Workers(workers))
				require.NoError(b, err)
				report, err := gale.Run(b.Context(), t)
				require.NoError(b, err)
				require.NoError(b, j.print(io.Discard, report, false))
				rows += report.Outcomes.Complete + report.Outcomes.Late
			}
			b.ReportMetric(float64(rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
