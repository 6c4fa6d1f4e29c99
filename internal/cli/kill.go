package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/view"
)

func killCommand(g *globals) *cobra.Command {
	var within time.Duration
	cmd := &cobra.Command{
		Use:   "kill NAME",
		Short: "Drain a topology, and stop it",
		Long: `Stop a topology's spouts, finish all that they have emitted, and stop its workers.

The exit status is 1 if results may be missing, as when the drain was cut short or a sink could not
write them. Otherwise it is 3 if the topology has withheld results.`,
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
			roots := table.Counted(s.Stats.Ledger.Emitted, "root")
			switch {
			case s.Cut:
				return fmt.Sprintf("%s was stopped after %s; it did not drain", s.Name, roots)
			case s.Failure != nil: // the verdict says why
				return ""
			}
			return fmt.Sprintf("%s has %s, after %s", s.Name, s.State, roots)
		},
		judge: verdict,
	}.command(g, cmd)
}

// verdict returns why the results of a topology that has ended cannot be taken as they are, or nil,
// and warns of what else they lack.
func verdict(s *control.Status, stderr io.Writer) error {
	troubles := view.TroublesOf(s)
	if s.Failure == nil { // which is to come first
		for _, warning := range troubles.Warnings() {
			fmt.Fprintf(stderr, "gale: warning: %s\n", table.Safe(warning))
		}
	}
	faults, withheld := troubles.Err(view.Error), troubles.Err(view.Withholding)
	if faults == nil && withheld != nil {
		return withheldError{withheld}
	}
	return errors.Join(faults, withheld)
}
