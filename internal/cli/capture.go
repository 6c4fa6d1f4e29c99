package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/sim/stream"
)

func captureCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use: "capture NAME", Short: "Print a scenario for 'gale simulate', from what a topology has measured",
		Example: "  gale capture orders > orders.yaml", Args: topologyName, ValidArgsFunction: g.completeTopology,
		RunE: func(cmd *cobra.Command, args []string) error {
			return g.withClient(g.file, func(c control.Client) error {
				status, err := guarded(cmd.Context(), c, func(ctx context.Context) (control.Status, error) { return c.Status(ctx, args[0]) })
				if err != nil {
					return err
				}
				scenario, err := stream.Capture(view.Observed(status.Spec, &status))
				if err == nil {
					_, err = cmd.OutOrStdout().Write(scenario)
				}
				return err
			})
		},
	}
}
