// Package cli is the gale command, with one file for each of its commands.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/supervisor"
)

// commands makes the commands, in the order of the help.
var commands = []func(*globals) *cobra.Command{
	devCommand,
	listCommand,
	statusCommand,
	explainCommand,
	eventsCommand,
	uiCommand,
	logsCommand,
	profileCommand,
	stateCommand,
	pauseCommand,
	resumeCommand,
	priorityCommand,
	rebalanceCommand,
	autoscaleCommand,
	rollbackCommand,
	benchmarkCommand,
	adviseCommand,
	planCommand,
	killCommand,
	captureCommand,
	simulateCommand,
	nimbusCommand,
	supervisorCommand,
	nodeCommand,
	certsCommand,
	versionCommand,
}

// globals holds the flags that every command has.
type globals struct {
	cluster string
	verbose bool
}

// log returns the log of a daemon.
func (g *globals) log(cmd *cobra.Command) *slog.Logger {
	level := slog.LevelInfo
	if g.verbose {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
}

// Run runs a command line until it is done or ctx ends, and returns the exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	g := new(globals)
	began := false // any error before that is one of usage
	root := &cobra.Command{
		Use:   "gale",
		Short: "Run a Gale cluster, and manage its topologies",
		Long: "Run a Gale cluster, and manage its topologies.\n\n" +
			"Every flag can also be set in the environment: --some-flag as GALE_SOME_FLAG.",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(fromEnvironment(cmd.Flags()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			began = err == nil
			return err
		},
	}
	root.PersistentFlags().StringVar(&g.cluster, "cluster", "", "the cluster `file`, which a nimbus node writes as cluster.json")
	root.PersistentFlags().BoolVar(&g.verbose, "verbose", false, "log in detail")
	for _, command := range commands {
		root.AddCommand(command(g))
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exit.Done
	}
	fmt.Fprintf(stderr, "gale: %s\n", table.SafeLines(strings.TrimSpace(err.Error()), "  "))
	status := exit.Status(err)
	if !began || errors.Is(err, access.ErrNoCluster) || errors.Is(err, nimbus.ErrInvalid) || errors.Is(err, supervisor.ErrInvalid) {
		status = exit.Usage
	}
	if status == exit.Usage {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	return status
}

func init() { cobra.EnableCommandSorting = false }

// fromEnvironment sets each flag that was not given from its variable, unless that is empty.
func fromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "GALE_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !f.Changed && f.Name != "help" {
			if wrong := flags.Set(f.Name, value); wrong != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, wrong))
			}
		}
	})
	return err
}
