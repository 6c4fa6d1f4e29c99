package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/table"
)

func killCommand(g *globals) *cobra.Command {
	var within time.Duration
	cmd := &cobra.Command{
		Use:   "kill NAME",
		Short: "Drain a topology, and stop it",
		Long:  "Stop a topology's spouts, finish all that they have emitted, and stop its workers.",
		PreRunE: func(*cobra.Command, []string) error {
			if within <= 0 {
				return usagef("--within is %v; choose a positive time", within)
			}
			return nil
		},
	}
	cmd.Flags().DurationVar(&within, "within", control.DrainTimeout, "give up what is unfinished after this `time`")
	return change{
		act: func(c control.Client, ctx context.Context, name string) (control.Status, error) {
			return c.Kill(ctx, name, within)
		},
		say: func(s *control.Status) string {
			line := fmt.Sprintf("%s has %s, after %s", s.Name, s.State, table.Counted(s.Stats.Ledger.Emitted, "root"))
			if s.Cut {
				line += fmt.Sprintf("; it did not drain, and has lost %s", table.Count(s.Stats.Ledger.Lost))
			}
			return line
		},
	}.command(g, cmd)
}
