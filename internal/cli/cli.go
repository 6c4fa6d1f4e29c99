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

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control/access"
)

// commands makes the commands, in the order of the help.
var commands = []func(*globals) *cobra.Command{
	devCommand,
	listCommand,
	statusCommand,
	explainCommand,
	uiCommand,
	logsCommand,
	profileCommand,
	pauseCommand,
	resumeCommand,
	priorityCommand,
	rebalanceCommand,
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

// The exit statuses.
const (
	exitDone = iota
	exitError
	exitUsage
	exitWithheld
)

// globals holds the flags of every command, and the system that it runs on.
type globals struct {
	system  system.System
	cluster string
	verbose bool
}

// file reads the cluster file.
func (g *globals) file() (access.File, error) {
	f, err := access.Load(g.cluster)
	if errors.Is(err, access.ErrNoCluster) {
		err = usageError{err}
	}
	return f, err
}

// log returns the log of a daemon.
func (g *globals) log(cmd *cobra.Command) *slog.Logger {
	level := slog.LevelInfo
	if g.verbose {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
}

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// withheldError tells of withheld results, where nothing else went wrong.
type withheldError struct{ error }

// usagef is [fmt.Errorf] for an error in how a command was called.
func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Run runs a command line until it is done or ctx ends, and returns the exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	g := &globals{system: system.From(ctx)}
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
		return exitDone
	}
	fmt.Fprintf(stderr, "gale: %s\n", table.SafeLines(strings.TrimSpace(err.Error()), "  "))
	if _, wrong := errors.AsType[usageError](err); wrong || !began {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	if _, only := errors.AsType[withheldError](err); only {
		return exitWithheld
	}
	return exitError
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
