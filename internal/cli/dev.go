package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/supervisor"
)

// dev is a whole cluster in one process, except for the workers.
type dev struct {
	dir                string
	supervisors, slots int
	classes, tags      []string
	secrets            supervisor.Secrets
	log                *slog.Logger
}

const maxDevSupervisors = 64

func devCommand(g *globals) *cobra.Command {
	var d dev
	cmd := &cobra.Command{
		Use:   "dev --dir DIR",
		Short: "Run a whole cluster on this machine",
		Long: `Run a whole cluster on this machine: a nimbus on free loopback ports, and supervisors whose
workers are real processes. DIR/cluster.json is there while it is ready.

Started again on the same folder, it brings its topologies back.`,
		Example: "  gale dev --dir ~/.gale &\n  export GALE_CLUSTER=~/.gale/cluster.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("supervisors") {
				d.supervisors = max(d.supervisors, len(d.classes))
			}
			if d.supervisors < 1 || d.supervisors > maxDevSupervisors {
				return exit.Usagef("--supervisors is %d; choose from 1 to %d", d.supervisors, maxDevSupervisors)
			}
			if d.dir == "" {
				return exit.Usagef("--dir is needed: name a folder for all that the cluster keeps")
			}
			for i := range d.supervisors {
				if err := d.supervisor(i).Validate(); err != nil {
					return err
				}
			}
			d.log = g.log(cmd)
			return d.run(cmd.Context(), func(path string) {
				fmt.Fprintf(cmd.ErrOrStderr(), "The cluster is ready. To use it, set %s to %s\n", access.Env, path)
			})
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&d.dir, "dir", "", "the `folder` for all that the cluster keeps")
	f.IntVar(&d.supervisors, "supervisors", 2, "run `N` supervisors")
	f.IntVar(&d.slots, "slots", max(4, supervisor.ThisMachine().Slots), "give each supervisor `N` slots")
	f.StringSliceVar(&d.classes, "classes", nil, "give the supervisors these class `names` in turn, to emulate mixed hardware")
	f.StringSliceVar(&d.tags, "tags", nil, "give each supervisor the tags with these `names`")
	secretFlags(cmd, &d.secrets)
	return cmd
}

// supervisor returns the settings of one supervisor, which has an equal part of the machine's memory.
func (d *dev) supervisor(i int) *supervisor.Config {
	name, hardware := fmt.Sprint("dev-", i+1), supervisor.ThisMachine()
	hardware.Slots, hardware.Tags, hardware.Memory = d.slots, d.tags, hardware.Memory/int64(d.supervisors)
	if len(d.classes) > 0 {
		hardware.Class = d.classes[i%len(d.classes)]
	}
	return &supervisor.Config{Dir: filepath.Join(d.dir, name), Name: name, Hardware: hardware, Secrets: d.secrets, Log: d.log}
}

// lock keeps a second cluster from touching the folder of the first.
func (d *dev) lock() (unlock func() error, err error) {
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(d.dir, "dev.lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another gale dev is using %s; stop it, or give this one its own --dir", d.dir)
	}
	return lock.Unlock, err
}

func (d *dev) run(ctx context.Context, ready func(clusterFile string)) (err error) {
	path, err := filepath.Abs(filepath.Join(d.dir, "cluster.json"))
	if err != nil {
		return err
	}
	unlock, err := d.lock()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if err := removeFile(path); err != nil {
		return err
	}
	node, err := nimbus.Start(ctx, nimbus.Config{Dir: filepath.Join(d.dir, "nimbus"), Log: d.log})
	if err != nil {
		if ctx.Err() != nil {
			return nil // it was told to stop
		}
		return err
	}
	defer func() { err = errors.Join(err, removeFile(path), node.Close()) }()

	group, ctx := errgroup.WithContext(ctx)
	joined := make(chan struct{}, d.supervisors)
	for i := range d.supervisors {
		cfg := d.supervisor(i)
		cfg.ClusterFile, cfg.Ready = node.ClusterFile(), func() { joined <- struct{}{} }
		group.Go(func() error { return supervisor.Run(ctx, *cfg) })
	}
	group.Go(func() error {
		for missing := d.supervisors; ; {
			select {
			case <-ctx.Done():
				return nil
			case <-node.Done():
				return errors.New("nimbus has stopped")
			case <-joined:
				missing--
			}
			if missing == 0 {
				file, err := access.Load(node.ClusterFile())
				if err == nil {
					err = file.Write(path)
				}
				if err != nil {
					return err
				}
				ready(path)
			}
		}
	})
	return group.Wait()
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
