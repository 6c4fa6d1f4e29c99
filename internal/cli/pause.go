package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control"
)

func pauseCommand(g *globals) *cobra.Command {
	return pausing(g, true, control.Client.Pause, &cobra.Command{
		Use:   "pause NAME",
		Short: "Stop a topology's spouts from admitting roots",
		Long:  "Stop a topology's spouts from admitting roots. Those in flight finish, and the workers keep their slots and state.",
	})
}

// pausing completes pause or resume. whole does that to a whole topology.
func pausing(g *globals, paused bool, whole func(control.Client, context.Context, string) (control.Status, error), cmd *cobra.Command) *cobra.Command {
	application := cmd.Flags().String("application", "", "only the application of this `name` in a pool")
	return change{
		act: func(c control.Client, ctx context.Context, name string) (control.Status, error) {
			if cmd.Flags().Changed("application") {
				return c.PauseApplication(ctx, name, *application, paused)
			}
			return whole(c, ctx, name)
		},
		say: func(s *control.Status) string {
			if i := slices.IndexFunc(s.Applications, func(a control.Application) bool { return a.Name == *application }); i >= 0 {
				return *application + " in " + s.Name + " is " + string(s.Applications[i].State)
			}
			return s.Name + " is " + string(s.State)
		},
	}.command(g, cmd)
}
