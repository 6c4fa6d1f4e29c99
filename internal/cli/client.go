package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus"
)

// withClient calls f with a client of the cluster.
func (g *globals) withClient(ctx context.Context, f func(*nimbus.Client) error) error {
	client, err := nimbus.Dial(ctx, g.cluster)
	if err != nil {
		return err
	}
	defer client.Close()
	return f(client)
}

// withSession is withClient for a command that prints more than package nimbus shows. It needs a
// credential of the given role, or the full one.
func (g *globals) withSession(ctx context.Context, need access.Role, f func(remote.Session) error) error {
	file, err := access.Load(g.cluster)
	if err == nil && need == access.Full {
		err = file.Require()
	}
	if err != nil {
		return err
	}
	session, err := remote.Dial(ctx, file, "gale")
	if err != nil {
		return err
	}
	defer session.Close()
	return f(session)
}

// askStatus returns the whole status of a topology.
func askStatus(ctx context.Context, c remote.Session, name string) (control.Status, error) {
	return remote.Ask(ctx, c, func(ctx context.Context) (control.Status, error) { return c.Status(ctx, name) })
}

// change is a command that acts on one topology.
type change struct {
	act func(c *nimbus.Client, ctx context.Context, name string) (*nimbus.Status, error)
	// say returns the outcome for people, or "" to leave that to judge.
	say func(*nimbus.Status) string
	// judge, if set, returns the command's error once the outcome has been printed.
	judge func(s *nimbus.Status, stderr io.Writer) error
}

// command completes cmd with its argument, --json and what it does.
func (c change) command(g *globals, cmd *cobra.Command) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.Args, cmd.ValidArgsFunction = topologyName, g.completeTopology
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return g.withClient(cmd.Context(), func(client *nimbus.Client) error {
			status, err := c.act(client, cmd.Context(), args[0])
			if err != nil {
				return orInterrupted(cmd.Context(), err, args[0])
			}
			err = c.print(cmd.OutOrStdout(), status, *asJSON)
			if err == nil && c.judge != nil {
				err = c.judge(status, cmd.ErrOrStderr())
			}
			return err
		})
	}
	return cmd
}

// orInterrupted returns the error of a change to a topology, unless an interrupt has caused it.
func orInterrupted(ctx context.Context, err error, name string) error {
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted; nimbus finishes what it has begun, see 'gale status %s'", name)
	}
	return err
}

func (c change) print(w io.Writer, s *nimbus.Status, asJSON bool) (err error) {
	if asJSON {
		return table.WriteJSON(w, s)
	}
	if line := c.say(s); line != "" {
		_, err = fmt.Fprintln(w, line)
	}
	return err
}

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print one JSON document")
}

// runID is the value of --run.
type runID string

func runFlag(cmd *cobra.Command) *runID {
	return (*runID)(cmd.Flags().String("run", "", "show the topology's run whose `id` begins so, which may have ended; 'gale list --all' shows them"))
}

// query returns the query for the topology that args name, if they name one.
func (r *runID) query(args []string) (control.Query, error) {
	switch {
	case *r != "" && len(args) == 0:
		return control.Query{}, exit.Usagef("--run needs the name of a topology")
	case *r != "" && !spec.ValidName(string(*r)):
		return control.Query{}, exit.Usagef("%.80q is not the id of a run; 'gale list --all' shows them", string(*r))
	case len(args) == 0:
		return control.Query{}, nil
	}
	return control.Query{Name: args[0], Run: string(*r)}, nil
}

// optionalTopologyName is topologyName for a command that may also be about the whole cluster.
func optionalTopologyName(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return topologyName(cmd, args)
}

// topologyName checks that the arguments are the name of one topology.
func topologyName(_ *cobra.Command, args []string) error {
	switch {
	case len(args) != 1:
		return exit.Usagef("give the name of one topology; 'gale list' shows them")
	case !spec.ValidName(args[0]):
		return exit.Usagef("%.80q is not the name of a topology; %s", args[0], spec.NameRule)
	}
	return nil
}

func (g *globals) completeTopology(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	var names []string
	_ = g.withSession(ctx, access.Monitor, func(c remote.Session) error { // a shell has no use for an error
		cluster, err := c.List(ctx)
		for _, s := range cluster.Topologies {
			if strings.HasPrefix(s.Name, prefix) {
				names = append(names, s.Name)
			}
		}
		return err
	})
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}
