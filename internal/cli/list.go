package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/observe/view"
)

func listCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the topologies", Args: cobra.NoArgs}
	all, asJSON := allFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return g.withSession(cmd.Context(), access.Monitor, func(c remote.Session) error {
			s, err := remote.Ask(cmd.Context(), c, func(ctx context.Context) (clusterStatus, error) { return askCluster(ctx, c, *all) })
			if err != nil {
				return err
			}
			if *asJSON {
				return table.WriteJSON(cmd.OutOrStdout(), map[string][]view.Topology{"topologies": s.Topologies})
			}
			_, err = io.WriteString(cmd.OutOrStdout(), listing(s.Topologies))
			return err
		})
	}
	return cmd
}

func allFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("all", false, "also show the topologies that were killed, replaced or never started")
}

// listing is what gale list prints.
func listing(topologies []view.Topology) string {
	return sections(headlines(topologies), topologyTable(topologies))
}

// headlines returns a line for each topology that is in trouble.
func headlines(topologies []view.Topology) (lines string) {
	for i := range topologies {
		lines += topologies[i].Headline()
	}
	return lines
}

func topologyTable(topologies []view.Topology) string {
	type column = table.Column[view.Topology]
	names := map[string]bool{}
	for i := range topologies {
		names[topologies[i].Name] = true
	}
	ambiguous := len(names) < len(topologies) // otherwise a name is enough to open each
	return cmp.Or(table.Format(topologies,
		column{Title: "Topology", Left: true, Cell: func(t view.Topology) string { return t.Name }},
		column{Title: "Run", Left: true, Cell: func(t view.Topology) string {
			if !ambiguous {
				return ""
			}
			return fmt.Sprintf("%.8s", t.ID)
		}},
		column{Title: "Version", Cell: func(t view.Topology) string { return strconv.Itoa(t.Version) }},
		column{Title: "State", Left: true, Cell: func(t view.Topology) string {
			switch {
			case t.Halted:
				return "halted"
			case t.Stall != nil:
				return string(t.State) + ", stalled"
			}
			return string(t.State)
		}},
		column{Title: "Recovery", Left: true, Cell: func(t view.Topology) string { return string(t.Recovery) }},
		column{Title: "Health", Left: true, Cell: func(t view.Topology) string { return t.Health.Label }},
		column{Title: "For", Cell: func(t view.Topology) string { return t.Health.Age(time.Now()) }},
		column{Title: "Workers", Cell: func(t view.Topology) string { return figure(len(t.Workers)) }},
		column{Title: "Up", Cell: func(t view.Topology) string { return t.Elapsed.Round(time.Second).String() }},
		column{Title: "Roots", Cell: func(t view.Topology) string { return table.Count(t.Outcomes.Emitted) }},
		column{Title: "Level", Cell: func(t view.Topology) string { return view.LevelCell(t.Level, t.Uncounted) }},
		column{Title: "Last minute", Cell: func(t view.Topology) string { return t.Recent.Cell() }},
		column{Title: "Restarts", Cell: func(t view.Topology) string { return figure(t.Restarts) }},
		column{Title: "Waiting", Left: true, Cell: func(t view.Topology) string { return t.Waiting }},
	), "No topologies\n")
}

// figure is a cell that has nothing to show for a zero.
func figure(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
