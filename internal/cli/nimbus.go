package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/nimbus"
)

func nimbusCommand(g *globals) *cobra.Command {
	var cfg nimbus.Config
	cmd := &cobra.Command{
		Use:   "nimbus --dir DIR",
		Short: "Run a node of a cluster's master",
		Long: `Run a node of a cluster's master, which has 1, 3 or 5 of them.

A node listens on four ports in a row: for other nodes, NATS clients, NATS routes and HTTP.
Once it is ready it writes DIR/cluster.json, for supervisors and commands; DIR/monitor.json,
which can only read the status; and DIR/caller.json, which can only ask topologies' ports.

Give every node the same --peers, on every start. A node with an empty folder joins their cluster.
A new cluster is founded only when all of them answer and none belongs to a cluster.`,
		Example: `  gale nimbus --dir /var/lib/gale/nimbus
  gale nimbus --dir /var/lib/gale/nimbus --listen 0.0.0.0 --advertise n1.example.com \
    --peers n1.example.com,n2.example.com,n3.example.com --tls /etc/gale --credential /etc/gale/credential`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			cfg.Log = g.log(cmd)
			node, err := nimbus.Start(ctx, cfg)
			if err != nil {
				if ctx.Err() != nil {
					return nil //nolint:nilerr // it was told to stop
				}
				return err
			}
			select {
			case <-ctx.Done():
			case <-node.Done():
			}
			err = node.Close()
			if errors.Is(err, nimbus.ErrRemoved) { // as an operator asked
				cfg.Log.Info(err.Error())
				return nil
			}
			return err
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&cfg.Dir, "dir", "", "the `folder` for all that the node keeps")
	f.StringVar(&cfg.Name, "name", "", "the node's `name` (default: made from its address)")
	f.StringVar(&cfg.Listen, "listen", "127.0.0.1", fmt.Sprintf("the `IP[:PORT]` to listen on; the first port is %d by default", nimbus.DefaultPort))
	f.StringVar(&cfg.Advertise, "advertise", "", "the `HOST[:PORT]` at which others reach the node (default: as --listen)")
	f.StringSliceVar(&cfg.Peers, "peers", nil, "the advertised `addresses` of all nodes, this one included")
	f.StringVar(&cfg.CredentialFile, "credential", "", "the `file` with the cluster's credential (default: made in DIR)")
	f.StringVar(&cfg.TLSDir, "tls", "", "the `folder` with ca.crt, tls.crt and tls.key; needed off loopback")
	f.StringSliceVar(&cfg.NATS.URLs, "nats-url", nil, "the `URLs` of your own NATS servers, to use instead of embedded ones")
	f.IntVar(&cfg.NATS.Replicas, "nats-replicas", 0, "how many of them keep each binary (default: 3 if they are clustered)")
	f.StringVar(&cfg.NATS.User, "nats-user", "", "the `user` to sign in to them as")
	f.StringVar(&cfg.NATS.PasswordFile, "nats-password-file", "", "a `file` with the user's password, or without a user, a token")
	f.StringVar(&cfg.NATS.CredsFile, "nats-creds", "", "a NATS .creds `file`")
	f.StringVar(&cfg.NATS.CAFile, "nats-ca", "", "a `file` with the CA of their certificates")
	f.StringVar(&cfg.NATS.CertFile, "nats-cert", "", "a `file` with a client certificate for them")
	f.StringVar(&cfg.NATS.KeyFile, "nats-key", "", "a `file` with its key")
	cmd.MarkFlagsRequiredTogether("nats-cert", "nats-key")
	cmd.MarkFlagsMutuallyExclusive("nats-creds", "nats-user")
	cmd.MarkFlagsMutuallyExclusive("nats-creds", "nats-password-file")
	return cmd
}
