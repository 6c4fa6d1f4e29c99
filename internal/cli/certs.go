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
	var renew bool
	cmd := &cobra.Command{
		Use:   "certs {HOST[,ALIAS...]... | --renew}",
		Short: "Make the certificates and the credential of a cluster",
		Long: `Make the certificates and the credential of a cluster.

Each HOST, a DNS name or an IP address, gets a folder with all that its nimbus node needs.
The CA and the credential are made once, so run it again to add a node. With --renew, every
node in the folder gets a new certificate for the names that it has. A running node takes
it up within seconds of the files being copied to its --tls folder.`,
		Example:           "  gale certs n1.example.com n2.example.com n3.example.com,10.0.0.3\n  gale certs --renew",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			if days < 1 || days > maxDays {
				return exit.Usagef("--days must be from 1 to %d", maxDays)
			}
			if renew == (len(nodes) > 0) {
				return exit.Usagef("give either the nodes' hosts or --renew")
			}
			write := access.Renew
			if !renew {
				write = func(out string, life time.Duration) ([]string, error) { return issue(out, nodes, life) }
			}
			dirs, err := write(out, time.Duration(days)*24*time.Hour)
			for _, dir := range dirs {
				fmt.Fprintln(cmd.OutOrStdout(), dir)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "gale-certs", "the `folder` to write in")
	cmd.Flags().IntVar(&days, "days", 730, "for how many days the nodes' certificates are valid")
	cmd.Flags().BoolVar(&renew, "renew", false, "renew the certificate of every node in the folder")
	return cmd
}

// issue writes a folder for each node, and returns those that it has written.
func issue(out string, nodes []string, life time.Duration) (dirs []string, err error) {
	for host := range strings.SplitSeq(strings.Join(nodes, ","), ",") {
		if err := access.CheckHost(host); err != nil {
			return nil, exit.With(exit.Usage, err)
		}
	}
	authority, err := access.OpenAuthority(out)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		dir, err := authority.Issue(strings.Split(node, ","), life)
		if err != nil {
			return dirs, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}
