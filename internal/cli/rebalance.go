package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus"
)

func rebalanceCommand(g *globals) *cobra.Command {
	var to nimbus.Resize
	cmd := &cobra.Command{
		Use:   "rebalance NAME",
		Short: "Change a topology's workers, slots and parallelism, and place it anew",
		Long: `Hand a topology over to workers of another size, placed over the supervisors as they are now.
If they cannot start, it keeps its size.`,
		Example: "  gale rebalance mobile --workers 3 --parallelism splitter=4,sms=3",
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("workers") && (to.Workers < 1 || to.Workers > spec.MaxWorkers) {
				return exit.Usagef("--workers is %d; choose from 1 to %d", to.Workers, spec.MaxWorkers)
			}
			if err := control.ValidSlots(to.Slots); err != nil && cmd.Flags().Changed("slots") {
				return exit.With(exit.Usage, err)
			}
			if err := to.Placement.Validate(); err != nil {
				return exit.With(exit.Usage, err)
			}
			return nil
		},
	}
	cmd.Flags().IntVar(&to.Workers, "workers", 0, "run `N` workers (default: as now)")
	cmd.Flags().IntVar(&to.Slots, "slots", 0, "give each worker `N` slots (default: as now)")
	cmd.Flags().StringToIntVar(&to.Parallelism, "parallelism", nil, "the tasks of components, as `COMPONENT=N`,...")
	policyFlag(cmd, &to.Placement)
	return change{
		act: func(c *nimbus.Client, ctx context.Context, name string) (*nimbus.Status, error) {
			return c.Rebalance(ctx, name, to)
		},
		say: (*nimbus.Status).String,
	}.command(g, cmd)
}
