package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/observe/profile"
)

func profileCommand(g *globals) *cobra.Command {
	var request profile.Request
	var worker int
	var output string
	cmd := &cobra.Command{
		Use: "profile NAME", Short: "Take a profile of a worker, for go tool pprof",
		Example: "  go tool pprof -top $(gale profile mobile --worker 1)",
		Args:    topologyName, ValidArgsFunction: g.completeTopology,
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.IntVar(&worker, "worker", 0, "the worker's `index`, as in gale status NAME")
	f.StringVar(&request.Kind, "kind", "cpu", "the `kind` of profile: "+strings.Join(profile.Kinds, ", "))
	f.IntVar(&request.Seconds, "seconds", profile.UsualSeconds, "profile the CPU for `N` seconds")
	f.StringVarP(&output, "output", "o", "", "the `file` to write (default: NAME-WORKER-KIND.pprof)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := request.Validate(); err != nil {
			return exit.With(exit.Usage, err)
		}
		return g.withSession(cmd.Context(), access.Full, func(c remote.Session) error {
			status, err := askStatus(cmd.Context(), c, args[0])
			if err != nil {
				return err
			}
			data, err := profile.Take(cmd.Context(), c.Conn, &status, worker, request)
			if err != nil {
				return err
			}
			path := cmp.Or(output, fmt.Sprintf("%s-%d-%s.pprof", args[0], worker, request.Kind))
			if err := os.WriteFile(path, data, 0o600); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
			return err
		})
	}
	return cmd
}
