package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/spec"
)

// fullFile reads a cluster file whose credential may do more than read the status.
func (g *globals) fullFile() (access.File, error) {
	f, err := g.file()
	if err != nil {
		return f, err
	}
	return f, f.Require()
}

// withClient calls f with a client of the cluster that the file describes.
func (g *globals) withClient(file func() (access.File, error), f func(control.Client) error) error {
	cluster, err := file()
	if err != nil {
		return err
	}
	conn, err := cluster.Connect(g.system, "gale")
	if err != nil {
		return err
	}
	defer conn.Close()
	return f(control.Client{Conn: conn})
}

// guarded calls f with a context that ends, saying why, if nimbus has no leader.
func guarded[T any](ctx context.Context, c control.Client, f func(context.Context) (T, error)) (T, error) {
	ctx, stop := roster.Guard(ctx, c.Conn)
	defer stop()
	return f(ctx)
}

// change is a command that acts on one topology.
type change struct {
	act func(c control.Client, ctx context.Context, name string) (control.Status, error)
	// say returns the outcome for people, or "" to leave that to judge.
	say func(*control.Status) string
	// judge, if set, returns the command's error once the outcome has been printed.
	judge func(s *control.Status, stderr io.Writer) error
}

// command completes cmd with its argument, --json and what it does.
func (c change) command(g *globals, cmd *cobra.Command) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.Args, cmd.ValidArgsFunction = topologyName, g.completeTopology
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return g.withClient(g.fullFile, func(client control.Client) error {
			status, err := guarded(cmd.Context(), client, func(ctx context.Context) (control.Status, error) {
				return c.act(client, ctx, args[0])
			})
			switch {
			case err != nil && cmd.Context().Err() != nil:
				return fmt.Errorf("interrupted; nimbus finishes what it has begun, see 'gale status %s'", args[0])
			case err != nil:
				return err
			}
			err = c.print(cmd.OutOrStdout(), &status, *asJSON)
			if err == nil && c.judge != nil {
				err = c.judge(&status, cmd.ErrOrStderr())
			}
			return err
		})
	}
	return cmd
}

func (c change) print(w io.Writer, s *control.Status, asJSON bool) (err error) {
	if asJSON {
		return writeJSON(w, view.Of(s))
	}
	if line := c.say(s); line != "" {
		_, err = fmt.Fprintln(w, line)
	}
	return err
}

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print one JSON document")
}

func writeJSON[T any](w io.Writer, document T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// topologyName checks that the arguments are the name of one topology.
func topologyName(_ *cobra.Command, args []string) error {
	switch {
	case len(args) != 1:
		return usagef("give the name of one topology; 'gale list' shows them")
	case !spec.ValidName(args[0]):
		return usagef("%.80q is not the name of a topology; %s", args[0], spec.NameRule)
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
	_ = g.withClient(g.file, func(c control.Client) error { // a shell has no use for an error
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
