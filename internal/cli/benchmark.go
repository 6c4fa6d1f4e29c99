package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/view"
)

func benchmarkCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "benchmark NAME",
		Short: "Measure each component of a topology on each class of hardware",
		Long: `Move each component of a running topology over each class of hardware, place it by what was measured,
and print the rates. The topology works on its real input throughout, and stops briefly for each move.`,
	}
	force := cmd.Flags().Bool("force", false, "move it even if a spout would start again, or a bolt forget what it holds")
	return change{
		act: func(c control.Client, ctx context.Context, name string) (control.Status, error) {
			said := ""
			return c.Benchmark(ctx, name, *force, func(s control.Status) {
				if line := view.Trial(&s); line != said {
					fmt.Fprintln(cmd.ErrOrStderr(), line)
					said = line
				}
			})
		},
		say: func(s *control.Status) string { return strings.TrimSuffix(view.Matrix(s.Placement.Rates), "\n") },
	}.command(g, cmd)
}
