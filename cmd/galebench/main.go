// Galebench measures Gale. Each benchmark runs real topologies, written with the public API, and
// checks their results.
//
//	galebench NAME [--json]
//
// The exit status is 0 when done, whatever the figures; 1 on an error or a wrong result; and 2 on
// wrong usage.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/cmd/galebench/internal/autoscale"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/topology"
)

func main() {
	nimbus.RunIfWorker(buildWorker)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// buildWorker builds the topology of a benchmark that has submitted this program to a cluster.
func buildWorker(args []string) (*topology.Topology, error) {
	if len(args) == 2 {
		switch args[0] {
		case autoscale.Name:
			return autoscale.Build(args)
		case hopsName:
			return buildJob(args, new(hopJob))
		case nexmarkName:
			return buildJob(args, new(queryJob))
		}
	}
	return buildChaos(args)
}

// benchmark is one subcommand.
type benchmark interface {
	// command describes it, and binds its flags.
	command() *cobra.Command
	// check reports wrong usage.
	check(args []string) error
	// measure says what it is doing on progress, a line at a time.
	measure(ctx context.Context, progress io.Writer) (result, error)
}

// result is what a benchmark found. It is also its JSON document.
type result interface {
	// text returns it for people to read.
	text() string
}

// execute returns the exit status.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use: "galebench", Short: "Measures Gale on real topologies, and checks their results.",
		SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	asJSON := root.PersistentFlags().Bool("json", false, "print one JSON document")
	started := false
	for _, b := range []benchmark{
		new(autoscaling), new(blame), new(budgets), new(chaos), new(onDisk), new(faults), new(hops), new(idle), new(latency), new(nexmarks), new(overload),
		new(paper), new(placement), new(pools), new(priorities), new(predict), new(scaling), new(services), new(state), new(timing),
		new(tracingCost),
	} {
		command := b.command()
		command.RunE = func(_ *cobra.Command, args []string) error {
			if err := b.check(args); err != nil {
				return err
			}
			started = true
			r, err := b.measure(ctx, stderr)
			if ctx.Err() != nil {
				return errors.New("interrupted")
			}
			if err != nil {
				return err
			}
			if err := write(stdout, r, *asJSON); err != nil {
				return err
			}
			if counted, ok := r.(interface{ wrong() error }); ok { // its wrong results are among its figures
				return counted.wrong()
			}
			return nil
		}
		root.AddCommand(command)
	}
	root.SetArgs(append([]string{}, args...)) // to cobra, nil means those of the process
	root.SetOut(stdout)
	root.SetErr(stderr)

	ran, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "galebench:", err)
	if started {
		return 1
	}
	fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", ran.CommandPath())
	return 2
}

func write(w io.Writer, r result, asJSON bool) error {
	if !asJSON {
		_, err := io.WriteString(w, r.text())
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// within checks the value of a flag.
func within[N ~int | ~int64](flag string, value, least, most N) error {
	if value < least || value > most {
		return fmt.Errorf("--%s is %v; choose from %v to %v", flag, value, least, most)
	}
	return nil
}
