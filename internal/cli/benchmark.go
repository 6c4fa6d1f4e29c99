package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/observe/view"
)

func benchmarkCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "benchmark NAME",
		Short: "Measure each component of a topology on each class of hardware",
		Long: `Move each component of a running topology over each class of hardware, place it by what was measured,
and print the rates. The topology works on its real input throughout, and stops briefly for each move.`,
		Args: topologyName, ValidArgsFunction: g.completeTopology,
	}
	force := cmd.Flags().Bool("force", false, "move it even if a spout would start again, or a bolt forget what it holds")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return g.withSession(cmd.Context(), access.Full, func(c remote.Session) error {
			said := ""
			status, err := remote.Ask(cmd.Context(), c, func(ctx context.Context) (control.Status, error) {
				return c.Benchmark(ctx, args[0], *force, func(s control.Status) {
					if line := view.Trial(&s); line != said {
						fmt.Fprintln(cmd.ErrOrStderr(), line)
						said = line
					}
				})
			})
			switch {
			case err != nil:
				return orInterrupted(cmd.Context(), err, args[0])
			case *asJSON:
				return table.WriteJSON(cmd.OutOrStdout(), view.Of(&status))
			}
			_, err = io.WriteString(cmd.OutOrStdout(), view.Matrix(status.Placement.Rates))
			return err
		})
	}
	return cmd
}
