package cli

import (
	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/view"
)

func rollbackCommand(g *globals) *cobra.Command {
	return change{act: control.Client.Rollback, say: view.Started}.command(g, &cobra.Command{
		Use:   "rollback NAME",
		Short: "Go back to the version that a topology replaced",
		Long:  "Go back to the version that a topology replaced. As with submit --replace, the running one is kept until the other is ready.",
	})
}
