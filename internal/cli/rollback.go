package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/nimbus"
)

func rollbackCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Go back to the version that a topology replaced",
		Long:  "Go back to the version that a topology replaced. As with submit --replace, the running version is kept until the earlier one is ready.",
	}
	dropState := cmd.Flags().StringArray("drop-state", nil,
		"discard the stored state of this `COMPONENT`, or one field of it as COMPONENT:FIELD; may be repeated")
	return change{
		act: func(c *nimbus.Client, ctx context.Context, name string) (*nimbus.Status, error) {
			return c.Rollback(ctx, name, *dropState...)
		},
		say: (*nimbus.Status).String,
	}.command(g, cmd)
}
