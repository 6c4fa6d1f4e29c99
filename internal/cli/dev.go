package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/nimbus/internal/node"
	"github.com/gale-stream/gale/supervisor/internal/runner"
)

// dev is a whole cluster in one process, but for the workers.
type dev struct {
	dir                string
	supervisors, slots int
	classes, tags      []string
	secrets            runner.Secrets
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
				return usagef("--supervisors is %d; choose from 1 to %d", d.supervisors, maxDevSupervisors)
			}
			if err := errors.Join(checkDir(d.dir), checkSlots(d.slots), d.checkHardware(), d.secrets.Validate()); err != nil {
				return usageError{err}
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
	f.IntVar(&d.slots, "slots", max(4, runner.DefaultSlots()), "give each supervisor `N` slots")
	f.StringSliceVar(&d.classes, "classes", nil, "deal these `names` of classes out to the supervisors, to emulate mixed hardware")
	f.StringSliceVar(&d.tags, "tags", nil, "give each supervisor the tags of these `names`")
	secretFlags(cmd, &d.secrets)
	return cmd
}

func devName(i int) string { return fmt.Sprint("dev-", i+1) }

// hardware returns that of a supervisor, which has its share of the machine's memory.
func (d *dev) hardware(i int) control.Hardware {
	machine := runner.ThisMachine()
	if len(d.classes) > 0 {
		machine.Class = d.classes[i%len(d.classes)]
	}
	return control.Hardware{Class: machine.Class, Tags: d.tags, Memory: machine.Memory / int64(d.supervisors)}
}

func (d *dev) checkHardware() (err error) {
	for i := 0; i < d.supervisors && err == nil; i++ {
		err = new(d.hardware(i)).Validate()
	}
	return err
}

func (d *dev) run(ctx context.Context, ready func(clusterFile string)) (err error) {
	path, err := filepath.Abs(filepath.Join(d.dir, daemon.ClusterFile))
	if err != nil {
		return err
	}
	// The folders' locks come first, so that a second cluster touches nothing of the first.
	folders := make([]*runner.Folder, d.supervisors)
	for i := range folders {
		if folders[i], err = runner.OpenFolder(filepath.Join(d.dir, devName(i))); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, folders[i].Close()) }()
	}
	if err := removeFile(path); err != nil {
		return err
	}
	node, err := daemon.Start(ctx, daemon.Config{Dir: filepath.Join(d.dir, "nimbus"), Log: d.log})
	if err != nil {
		if ctx.Err() != nil {
			return nil // it was told to stop
		}
		return err
	}
	defer func() { err = errors.Join(err, removeFile(path), node.Close()) }()

	group, ctx := errgroup.WithContext(ctx)
	joined := make(chan struct{}, len(folders))
	for i, folder := range folders {
		group.Go(func() error {
			return runner.Run(ctx, runner.Config{
				Name: devName(i), Slots: d.slots, Hardware: d.hardware(i), Folder: folder, Cluster: node.File(), Secrets: d.secrets, Log: d.log,
				Joined: func() { joined <- struct{}{} },
			})
		})
	}
	group.Go(func() error {
		for missing := len(folders); ; {
			select {
			case <-ctx.Done():
				return nil
			case <-node.Done():
				return errors.New("nimbus has stopped")
			case <-joined:
			}
			if missing--; missing == 0 {
				if err := node.File().Write(path); err != nil {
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
