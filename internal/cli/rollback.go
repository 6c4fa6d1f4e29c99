package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/view"
)

func rollbackCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Go back to the version that a topology replaced",
		Long:  "Go back to the version that a topology replaced. As with submit --replace, the running one is kept until the other is ready.",
	}
	dropState := cmd.Flags().StringArray("drop-state", nil,
		"go on without the state of this `COMPONENT`, or without one field of it as COMPONENT:FIELD; may be repeated")
	return change{
		act: func(c control.Client, ctx context.Context, name string) (control.Status, error) {
			return c.Rollback(ctx, name, *dropState)
		},
		say: view.Started,
	}.command(g, cmd)
}
