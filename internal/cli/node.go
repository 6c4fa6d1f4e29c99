package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/control/roster"
)

func nodeCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use: "node", Short: "List and remove the nodes of nimbus", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("say 'node list' or 'node remove NAME'") },
	}
	cmd.AddCommand(nodeListCommand(g), nodeRemoveCommand(g))
	return cmd
}

func nodeListCommand(g *globals) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "list", Short: "List the nodes, also when they have no quorum", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			view, err := g.nodes(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				err = writeJSON(cmd.OutOrStdout(), view)
			} else {
				err = printNodes(cmd.OutOrStdout(), view)
			}
			return errors.Join(err, view.Err())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON document")
	return cmd
}

// nodes returns a node's view of the others.
func (g *globals) nodes(ctx context.Context) (view roster.View, err error) {
	file, err := g.file()
	if err != nil {
		return view, err
	}
	conn, err := file.Connect(g.system, "gale node list")
	if err != nil {
		return view, err
	}
	defer conn.Close()
	for range 3 {
		if view, err = roster.Ask(ctx, conn); err == nil {
			break
		}
	}
	return view, err
}

func printNodes(w io.Writer, view roster.View) error {
	type column = table.Column[roster.Node]
	text := table.Format(view.Nodes,
		column{Title: "node", Left: true, Cell: func(n roster.Node) string { return n.Name }},
		column{Title: "address", Left: true, Cell: func(n roster.Node) string { return n.Address }},
		column{Title: "state", Left: true, Cell: func(n roster.Node) string {
			switch {
			case n.Name == view.Leader:
				return "leader"
			case !n.Up:
				return "down"
			case !n.Voter:
				return "joining"
			}
			return "follower"
		}})
	if view.Copies > 0 {
		text += fmt.Sprintf("\ncopies of each binary: %d\n", view.Copies)
	} else {
		text += "\nthe store of binaries takes no uploads now\n"
	}
	if view.Changing {
		text += "a change of nodes is under way\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

func nodeRemoveCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Take a node out of the cluster for good; if it is running, it exits", Args: cobra.ExactArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if view, err := g.nodes(cmd.Context()); err == nil && len(args) == 0 {
				for _, n := range view.Nodes {
					names = append(names, n.Name)
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := g.fullFile()
			if err != nil {
				return err
			}
			conn, err := file.Connect(g.system, "gale node remove")
			if err != nil {
				return err
			}
			defer conn.Close()
			ctx, stop := roster.Guard(cmd.Context(), conn)
			defer stop()
			ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the removal has not been completed in a minute; see 'gale node list'"))
			defer cancel()
			if err := roster.Remove(ctx, conn, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "%s is removed; take its address out of the other nodes' --peers\n", table.Safe(args[0]))
			return nil
		},
	}
}
