package cli

import (
	"context"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/view"
)

func adviseCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "advise NAME",
		Short: "Say what limits a topology, and what size would meet its deadline",
		Long: `Name a running topology's bottleneck, hot keys and idle tasks, and work out the parallelism and
placement that would keep its deadline at a rate. Nothing is changed.`,
		Example: "  gale advise stories --rate 600",
		Args:    topologyName, ValidArgsFunction: g.completeTopology,
	}
	rate := cmd.Flags().Float64("rate", 0, "plan for `N` roots a second (default: the present rate)")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if positive := *rate > 0 && !math.IsInf(*rate, 1); cmd.Flags().Changed("rate") && !positive {
			return exit.Usagef("--rate is %v; choose a positive number", *rate)
		}
		status, survey, err := g.survey(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		advice := view.Advise(&status, survey, *rate)
		if *asJSON {
			return table.WriteJSON(cmd.OutOrStdout(), advice)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), sections(advice.Text(), view.Steering(&status.Placement)))
		return err
	}
	return cmd
}

// survey returns what nimbus knows of a running topology. It waits for a move to end, and for the
// first measurements, unless nothing flows.
func (g *globals) survey(ctx context.Context, name string) (status control.Status, survey *advisor.Survey, err error) {
	err = g.withSession(ctx, access.Monitor, func(c remote.Session) (err error) {
		survey, err = remote.Ask(ctx, c, func(ctx context.Context) (s *advisor.Survey, err error) {
			status, s, err = c.AwaitSurvey(ctx, name)
			return s, err
		})
		return err
	})
	return status, survey, err
}
