package cli

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/observe/explain"
)

func explainCommand(g *globals) *cobra.Command {
	var roots int
	cmd := &cobra.Command{
		Use: "explain NAME", Short: "Say why roots miss, and where their time goes",
		Long: `Say why a topology's roots miss. For a sample of missed and slow roots, show how long each
travelled, waited and ran at each component, beside that component's budget.`,
		Args: topologyName, ValidArgsFunction: g.completeTopology,
	}
	cmd.Flags().IntVar(&roots, "roots", 3, "show at most `N` roots; --json prints all of them")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if roots < 0 {
			return exit.Usagef("--roots is %d; choose 0 or more", roots)
		}
		return g.withSession(cmd.Context(), access.Monitor, func(c remote.Session) error {
			status, err := askStatus(cmd.Context(), c, args[0])
			if err != nil {
				return err
			}
			x := explain.Of(status.Spec, &status.Stats)
			if *asJSON {
				return table.WriteJSON(cmd.OutOrStdout(), x)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), x.Text(roots, time.Now()))
			return err
		})
	}
	return cmd
}
