package cli

import (
	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/observe/capture"
	"github.com/gale-stream/gale/internal/observe/view"
)

func captureCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use: "capture NAME", Short: "Print a scenario for 'gale simulate', from what a topology has measured",
		Example: "  gale capture orders > orders.yaml", Args: topologyName, ValidArgsFunction: g.completeTopology,
		RunE: func(cmd *cobra.Command, args []string) error {
			return g.withSession(cmd.Context(), access.Monitor, func(c remote.Session) error {
				status, err := askStatus(cmd.Context(), c, args[0])
				if err != nil {
					return err
				}
				scenario, err := capture.Scenario(view.Observed(status.Spec, &status))
				if err == nil {
					_, err = cmd.OutOrStdout().Write(scenario)
				}
				return err
			})
		},
	}
}
