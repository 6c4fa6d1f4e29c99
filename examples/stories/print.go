package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gale-stream/gale"
)

func (j *job) print(w io.Writer, r *gale.Report, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(w).Encode(struct {
			Lists map[string][]entry `json:"lists"`
			*gale.Report
		}{j.lists, r})
	}
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, name := range slices.Sorted(maps.Keys(j.lists)) {
		fmt.Fprintf(out, "Top %s\n", name)
		for _, e := range j.lists[name] {
			fmt.Fprintf(out, "  %d\t%s\n", e.Count, e.Text)
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintln(out, "Component\tEnded on\tCalls a second, as Gale measured them")
	for _, c := range r.Components {
		var measured []string
		for _, class := range slices.Sorted(maps.Keys(r.Placement.Rates[c.Name])) {
			measured = append(measured, fmt.Sprintf("%s %.0f", class, r.Placement.Rates[c.Name][class]))
		}
		fmt.Fprintf(out, "%s\t%s\t%s\n", c.Name, strings.Join(r.Placement.Supervisors[c.Name], ", "), strings.Join(measured, "\t"))
	}
	fmt.Fprintf(out, "\n%d generated pages in %.1f s. Moves: %d.\n", r.Outcomes.Complete, r.Elapsed.Seconds(), r.Placement.Moves)
	if j.emulate {
		fmt.Fprintln(out, "The classes are emulated, by slowing each component down to an invented rate.")
	}
	return out.Flush()
}
