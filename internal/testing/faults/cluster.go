package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/launch"
	"github.com/gale-stream/gale/internal/control/worker"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/state/store"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/topology"
)

// cluster is a scenario's machines, each with one daemon, and an operator's client.
type cluster struct {
	t     *testing.T
	world *world.World
	log   io.Writer
	// machines are the nodes' and then the supervisors'.
	machines []string
	commands map[string]world.Command
	daemons  map[string]*world.Process
	// fullDisks holds a node once for each fault that fills its disk.
	fullDisks []string
	// file is the path of the cluster file.
	file   string
	client control.Client
}

func startCluster(t *testing.T, w *world.World, s *Scenario, log io.Writer) *cluster {
	c := &cluster{t: t, world: w, log: log, commands: map[string]world.Command{}, daemons: map[string]*world.Process{}}
	w.SetLatency(s.Latency)
	w.Install("gale", world.Gale)
	shared := w.TempDir()
	credential := filepath.Join(shared, "credential")
	c.file = filepath.Join(shared, "cluster.json")
	require.NoError(t, os.WriteFile(credential, []byte(strings.Repeat("x", 40)), 0o600))

	var nodes []string
	for i := range s.Nodes {
		nodes = append(nodes, nodeName(i))
	}
	for _, node := range nodes {
		c.add(node, "nimbus", "--listen", node, "--peers", strings.Join(nodes, ","), "--credential", credential)
	}
	var file access.File
	for _, node := range nodes {
		require.True(t, await(func() bool {
			var err error
			file, err = access.Load(filepath.Join(c.commands[node].Disk, "cluster.json"))
			return err == nil
		}), "the node %s is never ready", node)
	}
	require.NoError(t, file.Write(c.file))
	for i := range s.Supervisors {
		name := supervisorName(i)
		c.add(name, "supervisor", "--name", name, "--slots", "4", "--class", "simulated", "--cluster", c.file)
	}

	conn, err := file.Connect(w.Host("operator"), "operator")
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	c.client = control.Client{Conn: conn, Patient: true}
	require.True(t, await(func() bool {
		all, _ := c.client.List(t.Context())
		return len(all.Supervisors) == s.Supervisors
	}), "the supervisors never join")
	return c
}

func (c *cluster) add(machine string, args ...string) {
	disk := c.world.TempDir()
	c.machines = append(c.machines, machine)
	c.commands[machine] = world.Command{
		Machine: machine, Args: append(append([]string{"gale"}, args...), "--dir", disk), Disk: disk, Stderr: prefixed{c.log, machine},
	}
	c.start(machine)
}

func (c *cluster) start(machine string) { c.daemons[machine] = c.world.Start(c.commands[machine]) }

// Builder builds a topology in a worker's process, or with nil for its submitter.
type Builder func(*world.Process) (*topology.Topology, error)

// Prepare starts a scenario's machines for another simulation. It returns an operator's client, and a submission
// that lacks only its id and slots.
func Prepare(t *testing.T, w *world.World, s *Scenario, log io.Writer, build Builder) (control.Client, control.Submission) {
	c := startCluster(t, w, s, log)
	return c.client, c.upload(s.Job, build)
}

// install uploads the job's program, and returns a submission of it.
func (c *cluster) install(j Job, outsides []*outside) control.Submission {
	return c.upload(j, func(p *world.Process) (*topology.Topology, error) { return j.build(outsides, p) })
}

func (c *cluster) upload(j Job, build Builder) control.Submission {
	binary, err := os.Open(c.world.Install(jobName, func(p *world.Process) int {
		return p.Work(func(ctx context.Context, ticket launch.Ticket) int {
			log := slog.New(slog.NewTextHandler(prefixed{c.log, p.Machine}, nil)).With("pid", p.PID())
			built, err := build(p)
			if err == nil {
				log.Info("a worker starts", "id", ticket.Assignment.Worker, "placement", ticket.Assignment.Placement, "from", ticket.Assignment.From.Epoch)
				cfg := worker.ConfigOf(ticket, p)
				cfg.Program, cfg.Credit, cfg.Log = (*engine.Program)(built), j.Credit, log
				err = worker.Run(ctx, cfg)
			}
			log.Info("a worker ends", "error", err)
			return 1
		})
	}))
	require.NoError(c.t, err)
	blobs, err := store.Open(c.client.Conn)
	require.NoError(c.t, err)
	digest, err := blobs.Put(c.t.Context(), binary)
	require.NoError(c.t, errors.Join(err, binary.Close()))
	built, err := build(nil)
	require.NoError(c.t, err)
	return control.Submission{
		Spec: (*engine.Program)(built).Spec(), Slots: j.Slots,
		Program: &control.Program{Protocol: control.Protocol, Platform: runtime.GOOS + "/" + runtime.GOARCH, Binary: digest},
	}
}

// workers returns the workers' processes, also those that nimbus has given up.
func (c *cluster) workers() (all []*world.Process) {
	for _, machine := range c.machines {
		all = append(all, c.daemons[machine].Children()...)
	}
	return all
}

// refuseWrites has the store refuse all that is written to it, as when it is full, or take it again.
func (c *cluster) refuseWrites(ctx context.Context, full bool) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	js, err := c.client.Conn.JetStream()
	if err != nil {
		return err
	}
	info, err := js.StreamInfo(store.Stream, nats.Context(ctx))
	if err != nil {
		return err
	}
	if info.Config.MaxMsgSize = -1; full {
		info.Config.MaxMsgSize = 1
	}
	_, err = js.UpdateStream(&info.Config, nats.Context(ctx))
	return err
}

// prefixed puts a machine's name before each line of its log.
type prefixed struct {
	to      io.Writer
	machine string
}

func (p prefixed) Write(line []byte) (int, error) {
	_, err := fmt.Fprintf(p.to, "%-9s %s", p.machine, line)
	return len(line), err
}
