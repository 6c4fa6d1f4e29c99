//go:build unix

package e2e

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/cli"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/outcome"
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
		s, _ := c.tryStatus()
		return slices.ContainsFunc(s.Supervisors, func(s supervisorStatus) bool { return s.Name == name })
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

// submit submits the probe under a name, with two workers of one slot unless args say otherwise.
func (c cluster) submit(name string, args ...string) {
	c.t.Helper()
	succeed(c.t, c.probe(name, args...))
}

// probe is the command that submit runs.
func (c cluster) probe(name string, args ...string) invocation {
	return c.command("probe", append([]string{"submit", "--name", name, "--slots", "1"}, args...)...)
}

// clusterStatus is what gale status --json prints.
type clusterStatus struct {
	Leader      string             `json:"leader"`
	Supervisors []supervisorStatus `json:"supervisors"`
	Topologies  []topologyStatus   `json:"topologies"`
}

type supervisorStatus struct {
	Name  string `json:"name"`
	Slots int    `json:"slots"`
}

type topologyStatus struct {
	Name     string         `json:"name"`
	ID       string         `json:"id"`
	State    string         `json:"state"`
	Outcomes outcome.Ledger `json:"outcomes"`
	Workers  []workerStatus `json:"workers"`
}

type workerStatus struct {
	Supervisor string `json:"supervisor"`
	PID        int    `json:"pid"`
}

func (s topologyStatus) pids() (pids []int) {
	for _, w := range s.Workers {
		pids = append(pids, w.PID)
	}
	return pids
}

// tryStatus reports whether gale status succeeded. It is asked often, so it runs in the test's own process.
func (c cluster) tryStatus(name ...string) (s clusterStatus, ok bool) {
	c.t.Helper()
	var out strings.Builder
	args := append([]string{"status", "--json", "--cluster", c.file}, name...)
	if cli.Run(system.With(c.t.Context(), c.t.system()), args, &out, io.Discard) != 0 {
		return s, false
	}
	return fromJSON[clusterStatus](c.t, out.String()), true
}

func (c cluster) status() (s clusterStatus) {
	c.t.Helper()
	program.Await(c.t, "nimbus answers", func() (ok bool) {
		s, ok = c.tryStatus()
		return ok
	})
	return s
}

// awaitTopology returns the first status of a topology that is wanted.
func (c cluster) awaitTopology(name, what string, wanted func(topologyStatus) bool) (last topologyStatus) {
	c.t.Helper()
	defer func() {
		if c.t.Failed() {
			c.t.Logf("the last status of %s: %+v", name, last)
		}
	}()
	program.Await(c.t, name+" "+what, func() bool {
		s, _ := c.tryStatus(name)
		if len(s.Topologies) == 0 {
			return false
		}
		last = s.Topologies[0]
		return wanted(last)
	})
	return last
}

func (c cluster) awaitState(name, state string) topologyStatus {
	c.t.Helper()
	return c.awaitTopology(name, "is "+state, func(s topologyStatus) bool { return s.State == state })
}

// awaitFlow waits until a topology runs, with all pids known, and has completed more roots.
func (c cluster) awaitFlow(name string) topologyStatus {
	c.t.Helper()
	before := c.awaitState(name, "running")
	return c.awaitTopology(name, "completes roots", func(s topologyStatus) bool {
		return s.State == "running" && s.Outcomes.Complete > before.Outcomes.Complete && !slices.Contains(s.pids(), 0)
	})
}
