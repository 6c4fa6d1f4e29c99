//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
)

// cluster is a client of the cluster that a file describes.
type cluster struct {
	t    testbed
	file string
}

// startDev starts gale dev in dir, and waits until it is ready.
func startDev(t testbed, dir string, args ...string) (cluster, *program.Process) {
	t.Helper()
	c := cluster{t: t, file: filepath.Join(dir, "cluster.json")}
	dev := t.start(command("gale", append([]string{"dev", "--dir", dir}, args...)...))
	c.awaitFile(dev)
	return c, dev
}

// awaitFile waits until a daemon has written the cluster file.
func (c cluster) awaitFile(daemon *program.Process) {
	c.t.Helper()
	program.Await(c.t, "the cluster file is written", func() bool {
		require.False(c.t, daemon.Exited(), "the daemon has exited")
		_, err := os.Stat(c.file)
		return err == nil
	})
}

// startSupervisor starts gale supervisor in dir, and waits until nimbus knows one of its name.
func (c cluster) startSupervisor(name, dir string, slots int) *program.Process {
	c.t.Helper()
	p := c.t.start(c.command("gale", "supervisor", "--name", name, "--dir", dir, "--slots", strconv.Itoa(slots)))
	c.awaitSupervisor(name)
	return p
}

func (c cluster) awaitSupervisor(name string) {
	c.t.Helper()
	program.Await(c.t, name+" has joined", func() bool {
		return slices.ContainsFunc(c.status().Supervisors, func(s nimbus.Supervisor) bool { return s.Name == name })
	})
}

// command is a command that finds the cluster through its environment.
func (c cluster) command(program string, args ...string) invocation {
	return invocation{program: program, args: args, env: []string{"GALE_CLUSTER=" + c.file}}
}

// gale runs a command that must succeed, and returns its standard output.
func (c cluster) gale(args ...string) string {
	c.t.Helper()
	return succeed(c.t, c.command("gale", args...))
}

// awaitAnswer is gale for a command that only reads, and gives up if a worker or a supervisor is slow to answer.
func (c cluster) awaitAnswer(args ...string) string {
	c.t.Helper()
	var r program.Result
	program.Await(c.t, fmt.Sprint("gale ", args, " succeeds"), func() bool {
		r = run(c.t, c.command("gale", args...))
		return r.Status == 0
	})
	return r.Stdout
}

// submit submits the probe under a name, with two workers of one slot unless args say otherwise.
func (c cluster) submit(name string, args ...string) {
	c.t.Helper()
	succeed(c.t, c.probe(name, args...))
}

// probe is the command that submit runs.
func (c cluster) probe(name string, args ...string) invocation {
	return c.command("probe", append([]string{"submit", "--name", name, "--slots", "1"}, args...)...)
}

func workerPIDs(s *nimbus.Status) (pids []int) {
	for _, w := range s.Workers {
		pids = append(pids, w.PID)
	}
	return pids
}

// context carries the test's own way to the network.
func (c cluster) context() context.Context { return system.With(c.t.Context(), c.t.system()) }

// try asks with a new client, since the cluster may have been restarted on other ports. It returns nil on an error.
func try[T any](c cluster, ask func(*nimbus.Client, context.Context) (*T, error)) *T {
	client, err := nimbus.Dial(c.context(), c.file)
	if err != nil {
		return nil
	}
	defer client.Close()
	answer, _ := ask(client, c.context())
	return answer
}

func (c cluster) status() (s *nimbus.Cluster) {
	c.t.Helper()
	program.Await(c.t, "nimbus answers", func() bool {
		s = try(c, (*nimbus.Client).List)
		return s != nil
	})
	return s
}

// kill runs gale kill, and returns what it prints with --json.
func (c cluster) kill(name string) nimbus.Status {
	c.t.Helper()
	return fromJSON[nimbus.Status](c.t, c.gale("kill", name, "--json"))
}

// awaitTopology returns the first status of a topology that is wanted.
func (c cluster) awaitTopology(name, what string, wanted func(*nimbus.Status) bool) (last *nimbus.Status) {
	c.t.Helper()
	defer func() {
		if c.t.Failed() {
			document, _ := json.Marshal(last)
			c.t.Logf("the last status of %s: %s", name, document)
		}
	}()
	program.Await(c.t, name+" "+what, func() bool {
		s := try(c, func(client *nimbus.Client, ctx context.Context) (*nimbus.Status, error) {
			return client.Status(ctx, name)
		})
		if s == nil {
			return false
		}
		last = s
		return wanted(last)
	})
	return last
}

func (c cluster) awaitState(name string, state nimbus.State) *nimbus.Status {
	c.t.Helper()
	return c.awaitTopology(name, "is "+string(state), func(s *nimbus.Status) bool { return s.State == state })
}

// awaitFlow waits until a topology runs, with all pids known, and has completed more roots.
func (c cluster) awaitFlow(name string) *nimbus.Status {
	c.t.Helper()
	before := c.awaitState(name, "running")
	return c.awaitTopology(name, "completes roots", func(s *nimbus.Status) bool {
		return s.State == "running" && s.Outcomes.Complete > before.Outcomes.Complete && !slices.Contains(workerPIDs(s), 0)
	})
}
