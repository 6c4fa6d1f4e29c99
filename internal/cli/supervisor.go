package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/bytesize"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/supervisor/internal/runner"
)

func supervisorCommand(g *globals) *cobra.Command {
	var cfg runner.Config
	var dir string
	machine := runner.ThisMachine()
	cfg.Hardware.Memory = machine.Memory
	var http httpFlags
	cmd := &cobra.Command{
		Use:   "supervisor --dir DIR",
		Short: "Offer this machine to a cluster, and run workers on it",
		Long: `Offer this machine to a cluster, and run workers on it.

Workers are child processes that run as this user, and are not sandboxed. On an interrupt or
SIGTERM the supervisor hands its work over, and then exits. A second signal ends it at once.
However it ends, its workers end with it.`,
		Example: "  gale supervisor --cluster /etc/gale/cluster.json --dir /var/lib/gale/supervisor --secrets /etc/gale/secrets",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if !spec.ValidName(cfg.Name) {
				return usagef("--name is %.80q; %s", cfg.Name, spec.NameRule)
			}
			if err := errors.Join(checkDir(dir), checkSlots(cfg.Slots), cfg.Hardware.Validate(), cfg.Secrets.Validate()); err != nil {
				return usageError{err}
			}
			if cfg.HTTP, err = http.settings(); err != nil {
				return err
			}
			if cfg.Cluster, err = g.fullFile(); err != nil {
				return err
			}
			if cfg.Folder, err = runner.OpenFolder(dir); err != nil {
				return err
			}
			cfg.Log = g.log(cmd)
			return errors.Join(runner.Run(cmd.Context(), cfg), cfg.Folder.Close())
		},
	}
	host, _ := os.Hostname() // without one, --name is needed
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&dir, "dir", "", "the `folder` for binaries and logs")
	f.StringVar(&cfg.Name, "name", strings.ReplaceAll(host, ".", "-"), "a `name` that no other supervisor has")
	f.IntVar(&cfg.Slots, "slots", runner.DefaultSlots(), "offer `N` executors; the default follows the CPUs and the cgroup's limit")
	f.StringVar(&cfg.Hardware.Class, "class", machine.Class, "the `name` of its kind of hardware; the default follows the CPU, the cores and the memory")
	f.StringSliceVar(&cfg.Hardware.Tags, "tags", nil, "the `names` of what it has that components may require")
	f.Var((*bytesize.Size)(&cfg.Hardware.Memory), "memory", "the `size` of the memory that tasks may reserve, such as 16GiB")
	secretFlags(cmd, &cfg.Secrets)
	http.define(cmd)
	return cmd
}

func secretFlags(cmd *cobra.Command, s *runner.Secrets) {
	cmd.Flags().StringVar(&s.Dir, "secrets", "", "a `folder` with a file for each secret that submissions may name")
	cmd.Flags().StringSliceVar(&s.Env, "secret-env", nil, "the `names` of the variables that submissions may name as secrets")
}

func checkDir(dir string) error {
	if dir == "" {
		return errors.New("--dir is needed: name a folder for it to keep")
	}
	return nil
}

func checkSlots(n int) error {
	if control.ValidSlots(n) != nil {
		return usagef("--slots is %d; choose from 1 to %d", n, control.MaxSlots)
	}
	return nil
}
