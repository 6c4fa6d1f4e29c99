package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus"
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
				return exit.Usagef("--within is %v; choose a positive time", within)
			}
			return nil
		},
	}
	cmd.Flags().DurationVar(&within, "within", control.DrainTimeout, "give up what is unfinished after this `time`")
	return change{
		act: func(c *nimbus.Client, ctx context.Context, name string) (*nimbus.Status, error) {
			return c.Kill(ctx, name, within)
		},
		say: func(s *nimbus.Status) string {
			roots := table.Counted(s.Outcomes.Emitted, "root")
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
func verdict(s *nimbus.Status, stderr io.Writer) error {
	var faults, withheld error
	for _, t := range s.Troubles {
		switch t.Severity {
		case nimbus.Error:
			faults = errors.Join(faults, errors.New(t.Text))
		case nimbus.Withholding:
			withheld = errors.Join(withheld, errors.New(t.Text))
		case nimbus.Warning:
			if s.Failure == nil { // or the warning would come before the failure
				warning, _, _ := strings.Cut(t.Text, "\n")
				fmt.Fprintf(stderr, "gale: warning: %s\n", table.Safe(warning))
			}
		}
	}
	if faults != nil {
		return errors.Join(faults, withheld)
	}
	return exit.With(exit.Withheld, withheld)
}
