package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/nimbus"
)

func pauseCommand(g *globals) *cobra.Command {
	return pausing(g, (*nimbus.Client).Pause, (*nimbus.Client).PauseApplication, &cobra.Command{
		Use:   "pause NAME",
		Short: "Stop a topology's spouts from admitting roots",
		Long:  "Stop a topology's spouts from admitting roots. The roots in flight finish, and the workers keep their slots and state.",
	})
}

func resumeCommand(g *globals) *cobra.Command {
	return pausing(g, (*nimbus.Client).Resume, (*nimbus.Client).ResumeApplication, &cobra.Command{
		Use:   "resume NAME",
		Short: "Let a paused topology go on",
	})
}

// pausing completes pause or resume, from what it does to a whole topology and to one application of a pool.
func pausing(
	g *globals,
	whole func(c *nimbus.Client, ctx context.Context, name string) (*nimbus.Status, error),
	one func(c *nimbus.Client, ctx context.Context, pool, application string) (*nimbus.Status, error),
	cmd *cobra.Command,
) *cobra.Command {
	application := cmd.Flags().String("application", "", "apply only to the pool's application with this `name`")
	return change{
		act: func(c *nimbus.Client, ctx context.Context, name string) (*nimbus.Status, error) {
			if cmd.Flags().Changed("application") {
				return one(c, ctx, name, *application)
			}
			return whole(c, ctx, name)
		},
		say: func(s *nimbus.Status) string {
			if state, ok := s.Applications[*application]; ok {
				return *application + " in " + s.Name + " is " + string(state)
			}
			return s.Name + " is " + string(s.State)
		},
	}.command(g, cmd)
}
