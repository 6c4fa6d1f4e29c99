package main

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/gale-stream/gale"
)

func printResults(w io.Writer, r *gale.Report, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "Application\tReadings\tOn target\tp50\tp99\tResults\t\n")
	for _, a := range r.Applications {
		onTarget := 100 * float64(a.Outcomes.Complete) / float64(max(a.Outcomes.Emitted, 1))
		fmt.Fprintf(table, "%s\t%d\t%.2f%%\t%.1f ms\t%.1f ms\t", a.Name, a.Outcomes.Emitted, onTarget, 1000*a.Latency.P50.Seconds(), 1000*a.Latency.P99.Seconds())
		for what, n := range r.Component(a.Name + ".results").Counters {
			fmt.Fprintf(table, "%d %s\t", n, what)
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table, "\nThe readings are synthetic.")
	return table.Flush()
}
