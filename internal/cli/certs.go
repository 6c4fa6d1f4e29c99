package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control/access"
)

func certsCommand(*globals) *cobra.Command {
	const maxDays = 3650
	var out string
	var days int
	cmd := &cobra.Command{
		Use:   "certs HOST[,ALIAS...]...",
		Short: "Make the certificates and the credential of a cluster",
		Long: `Make the certificates and the credential of a cluster.

Each HOST, a DNS name or an IP address, gets a folder with all that its nimbus node needs.
The CA and the credential are made once, so run it again to add a node or to renew one.`,
		Example: "  gale certs n1.example.com n2.example.com n3.example.com,10.0.0.3",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			if days < 1 || days > maxDays {
				return exit.Usagef("--days must be from 1 to %d", maxDays)
			}
			for host := range strings.SplitSeq(strings.Join(nodes, ","), ",") {
				if err := access.CheckHost(host); err != nil {
					return exit.With(exit.Usage, err)
				}
			}
			authority, err := access.OpenAuthority(out)
			if err != nil {
				return err
			}
			for _, node := range nodes {
				dir, err := authority.Issue(strings.Split(node, ","), time.Duration(days)*24*time.Hour)
				if err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), dir)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&out, "out", "gale-certs", "the `folder` to write in")
	cmd.Flags().IntVar(&days, "days", 730, "for how many days the nodes' certificates are valid")
	return cmd
}
