package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/nimbus"
)

func nodeCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use: "node", Short: "List and remove the nodes of nimbus", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return exit.Usagef("say 'node list' or 'node remove NAME'") },
	}
	cmd.AddCommand(nodeListCommand(g), nodeRemoveCommand(g))
	return cmd
}

func nodeListCommand(g *globals) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "list", Short: "List the nodes, even when they have no quorum", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			view, unavailable := g.nodes(cmd.Context())
			if view == nil {
				return unavailable
			}
			var err error
			if asJSON {
				err = table.WriteJSON(cmd.OutOrStdout(), view)
			} else {
				err = printNodes(cmd.OutOrStdout(), view)
			}
			return errors.Join(err, unavailable)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON document")
	return cmd
}

// nodes returns a node's view of the others. Without a quorum it returns an error as well.
func (g *globals) nodes(ctx context.Context) (view *nimbus.Membership, err error) {
	err = g.withClient(ctx, func(c *nimbus.Client) (err error) {
		view, err = c.Nodes(ctx)
		return err
	})
	return view, err
}

func printNodes(w io.Writer, view *nimbus.Membership) error {
	type column = table.Column[nimbus.Member]
	text := table.Format(view.Nodes,
		column{Title: "node", Left: true, Cell: func(n nimbus.Member) string { return n.Name }},
		column{Title: "address", Left: true, Cell: func(n nimbus.Member) string { return n.Address }},
		column{Title: "state", Left: true, Cell: func(n nimbus.Member) string {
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
	if len(view.LinksDown) > 0 {
		text += "\n"
	}
	for _, link := range view.LinksDown {
		text += fmt.Sprintf("the link between %s and %s is down\n", table.Safe(link[0]), table.Safe(link[1]))
	}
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
		Use: "remove NAME", Short: "Remove a node from the cluster permanently; if it is running, it exits", Args: cobra.ExactArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if view, _ := g.nodes(cmd.Context()); view != nil && len(args) == 0 {
				for _, n := range view.Nodes {
					names = append(names, n.Name)
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), time.Minute, errors.New("the removal has not been completed in a minute; see 'gale node list'"))
			defer cancel()
			if err := g.withClient(ctx, func(c *nimbus.Client) error { return c.RemoveNode(ctx, args[0]) }); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "%s is removed; take its address out of the other nodes' --peers\n", table.Safe(args[0]))
			return nil
		},
	}
}
