package cli

import (
	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/bytesize"
	"github.com/gale-stream/gale/supervisor"
)

func supervisorCommand(g *globals) *cobra.Command {
	cfg := supervisor.Config{Hardware: supervisor.ThisMachine()}
	cmd := &cobra.Command{
		Use:   "supervisor --dir DIR",
		Short: "Offer this machine to a cluster, and run workers on it",
		Long: `Offer this machine to a cluster, and run workers on it.

Workers are child processes that run as this user, and are not sandboxed. On an interrupt or
SIGTERM the supervisor hands its work over, and then exits. A second signal ends it at once.
However it ends, its workers end with it.`,
		Example: "  gale supervisor --cluster /etc/gale/cluster.json --dir /var/lib/gale/supervisor --secrets /etc/gale/secrets",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg.ClusterFile, cfg.Log = g.cluster, g.log(cmd)
			return supervisor.Run(cmd.Context(), cfg)
		},
	}
	f, hardware := cmd.Flags(), cfg.Hardware
	f.SortFlags = false
	f.StringVar(&cfg.Dir, "dir", "", "the `folder` for binaries and logs")
	f.StringVar(&cfg.Name, "name", "", "a `name` that no other supervisor has (default: the host's name)")
	f.IntVar(&hardware.Slots, "slots", hardware.Slots, "offer `N` executors; the default follows the CPUs and the cgroup's limit")
	f.StringVar(&hardware.Class, "class", hardware.Class, "the `name` of its kind of hardware; the default follows the CPU, the cores and the memory")
	f.StringSliceVar(&hardware.Tags, "tags", nil, "the `names` of features that components may require, such as gpu")
	f.Var((*bytesize.Size)(&hardware.Memory), "memory", "the `size` of the memory that tasks may reserve, such as 16GiB")
	secretFlags(cmd, &cfg.Secrets)
	f.StringVar(&cfg.HTTP, "http", "", "serve /metrics, /healthz and /readyz at `[IP]:PORT`")
	f.StringVar(&cfg.HTTPTLSDir, "http-tls", "", "the `folder` with tls.crt and tls.key for --http; needed off loopback")
	return cmd
}

func secretFlags(cmd *cobra.Command, s *supervisor.Secrets) {
	cmd.Flags().StringVar(&s.Dir, "secrets", "", "a `folder` with a file for each secret that submissions may name")
	cmd.Flags().StringSliceVar(&s.Env, "secret-env", nil, "the `names` of the variables that submissions may name as secrets")
}
