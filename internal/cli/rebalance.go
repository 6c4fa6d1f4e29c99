package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/spec"
)

func rebalanceCommand(g *globals) *cobra.Command {
	var to control.Resize
	cmd := &cobra.Command{
		Use:   "rebalance NAME",
		Short: "Change a topology's workers and parallelism, and place it anew",
		Long: `Drain a topology, and start it again with another size, placed over the supervisors as they are now.
If it cannot start so, it goes back to its former size.`,
		Example: "  gale rebalance mobile --workers 3 --parallelism splitter=4,sms=3",
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("workers") && (to.Workers < 1 || to.Workers > spec.MaxWorkers) {
				return usagef("--workers is %d; choose from 1 to %d", to.Workers, spec.MaxWorkers)
			}
			if err := to.Policy.Validate(); err != nil {
				return usageError{err}
			}
			return nil
		},
	}
	cmd.Flags().IntVar(&to.Workers, "workers", 0, "run `N` workers (default: as now)")
	cmd.Flags().StringToIntVar(&to.Parallelism, "parallelism", nil, "the tasks of components, as `COMPONENT=N`,...")
	policyFlag(cmd, &to.Policy)
	return change{
		act: func(c control.Client, ctx context.Context, name string) (control.Status, error) {
			return c.Rebalance(ctx, name, to)
		},
		say: view.Started,
	}.command(g, cmd)
}
