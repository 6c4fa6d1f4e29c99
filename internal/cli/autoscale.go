package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus"
)

func autoscaleCommand(g *globals) *cobra.Command {
	var to spec.Rebound
	cmd := change{
		act: func(c *nimbus.Client, ctx context.Context, name string) (*nimbus.Status, error) {
			if to.Off {
				return c.StopAutoscaling(ctx, name)
			}
			bounds := nimbus.Bounds{Slots: nimbus.Range(to.Slots), Tasks: map[string]nimbus.Range{}}
			for component, tasks := range to.Tasks {
				bounds.Tasks[component] = nimbus.Range(tasks)
			}
			return c.Autoscale(ctx, name, bounds)
		},
		say: func(s *nimbus.Status) string {
			if a := s.Autoscaling; a != nil && a.Bounds.Slots.Max > 0 {
				return fmt.Sprintf("%s is scaled between %d and %d slots", s.Name, a.Bounds.Slots.Min, a.Bounds.Slots.Max)
			}
			return s.Name + " keeps its size"
		},
	}.command(g, &cobra.Command{
		Use:   "autoscale NAME BOUNDS",
		Short: "Have nimbus size a topology for its load, or stop that",
		Long: `Have nimbus size a running topology for its load and deadlines. BOUNDS is off, or a list of
MIN-MAX, for the slots of all workers together, and COMPONENT=MIN-MAX, for the tasks of a bolt. Bounds
that are left out stay as they are. To name a bolt declares that any such parallelism gives the same results.`,
		Example: "  gale autoscale orders 2-32,score=1-64\n  gale autoscale orders off",
	})
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) != 2 {
			return exit.Usagef("give the name of a topology and its bounds, as in 'gale autoscale orders 2-32'")
		}
		if to, err = spec.ParseRebound(args[1]); err != nil {
			return exit.With(exit.Usage, err)
		}
		return topologyName(cmd, args[:1])
	}
	return cmd
}
