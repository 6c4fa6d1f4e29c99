package cli

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/observe/explain"
)

func explainCommand(g *globals) *cobra.Command {
	var roots int
	cmd := &cobra.Command{
		Use: "explain NAME", Short: "Say why roots miss, and where their time goes",
		Long: `Say why a topology's roots miss. For a sample of missed and slow roots, show how long each
travelled, waited and ran at each component, beside that component's budget.

With --id, show the root that a spout or a caller gave that id, if it missed or asked to be followed.`,
		Args: topologyName, ValidArgsFunction: g.completeTopology,
	}
	cmd.Flags().IntVar(&roots, "roots", 3, "show at most `N` roots; --json prints all of them")
	id := cmd.Flags().String("id", "", "show the root with this `ID`")
	run, asJSON := runFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if roots < 0 {
			return exit.Usagef("--roots is %d; choose 0 or more", roots)
		}
		q, err := run.query(args)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("id") {
			return explainRoot(cmd, g, q, *id, *asJSON)
		}
		return g.withSession(cmd.Context(), access.Monitor, func(c remote.Session) error {
			status, err := remote.Ask(cmd.Context(), c, func(ctx context.Context) (control.Status, error) { return c.Find(ctx, q) })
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

func explainRoot(cmd *cobra.Command, g *globals, q control.Query, id string, asJSON bool) error {
	if err := control.CheckRootID(id); err != nil {
		return exit.Usagef("--id: %w", err)
	}
	return g.withSession(cmd.Context(), access.Monitor, func(c remote.Session) error {
		s, err := remote.Ask(cmd.Context(), c, func(ctx context.Context) (explain.Story, error) { return c.Story(ctx, q.Name, q.Run, id) })
		if err != nil {
			return err
		}
		if asJSON {
			return table.WriteJSON(cmd.OutOrStdout(), s)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), s.Text(time.Now()))
		return err
	})
}
