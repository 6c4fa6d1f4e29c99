//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
)

// trio is a nimbus of three nodes, n0 to n2, with TLS.
type trio struct {
	cluster
	// secrets is the folder of the certificate, which all nodes share, and of the credential.
	root, secrets string
	addresses     []string
	nodes         [3]*program.Process
}

// namedNodes holds addresses for a simulated trio. There a certificate cannot be for an IP address.
var namedNodes = []string{"n0.test:7420", "n1.test:7420", "n2.test:7420"}

func startTrio(t testbed, addresses []string) *trio {
	root := t.TempDir()
	c := &trio{cluster: cluster{t: t, file: filepath.Join(root, "n0", "cluster.json")}, root: root, addresses: addresses}
	var hosts []string
	for i := range c.nodes {
		host, _ := c.address(i)
		hosts = append(hosts, host)
	}
	c.secrets = filepath.Join(root, hosts[0])
	succeed(t, command("gale", "certs", "--out", root, strings.Join(slices.Compact(hosts), ",")))
	c.startNodes(0, 1, 2)
	c.awaitFile(c.nodes[0])
	c.file = fileWith(t, root, "cluster.json", textOf(t, c.file)) // which outlives the node's disk
	require.NoError(t, os.Chmod(c.file, 0o600))
	c.awaitWhole()
	return c
}

func (c *trio) dir(node int) string { return filepath.Join(c.root, fmt.Sprint("n", node)) }

// address returns a node's host, and the first of its four ports.
func (c *trio) address(node int) (host string, port int) {
	host, digits, err := net.SplitHostPort(c.addresses[node])
	require.NoError(c.t, err)
	port, err = strconv.Atoi(digits)
	require.NoError(c.t, err)
	return host, port
}

// port returns the address of one of a node's ports.
func (c *trio) port(node, offset int) string {
	host, first := c.address(node)
	return fmt.Sprint(host, ":", first+offset)
}

func (c *trio) startNodes(nodes ...int) {
	for _, i := range nodes {
		_, port := c.address(i)
		cmd := command("gale", "nimbus", "--dir", c.dir(i), "--name", fmt.Sprint("n", i),
			"--listen", fmt.Sprint("127.0.0.1:", port), "--advertise", c.addresses[i])
		cmd.env = []string{
			"GALE_PEERS=" + strings.Join(c.addresses, ","), "GALE_TLS=" + c.secrets, "GALE_CREDENTIAL=" + filepath.Join(c.secrets, "credential"),
		}
		c.nodes[i] = c.t.start(cmd)
	}
}

// awaitWhole waits until all nodes vote and hold the binaries, and returns the leader.
func (c *trio) awaitWhole() int {
	c.t.Helper()
	var v roster.View
	program.Await(c.t, "the three are whole", func() bool {
		r := run(c.t, c.command("gale", "node", "list", "--json"))
		if r.Status != 0 {
			return false
		}
		v = fromJSON[roster.View](c.t, r.Stdout)
		return len(v.Nodes) == 3 && v.Copies == 3 && !v.Changing &&
			!slices.ContainsFunc(v.Nodes, func(n roster.Node) bool { return !n.Up || !n.Voter })
	})
	return slices.IndexFunc(v.Nodes, func(n roster.Node) bool { return n.Name == v.Leader })
}

func (c *trio) supervise(name string) *program.Process {
	return c.startSupervisor(name, filepath.Join(c.root, name), 1)
}

// awaitReceived waits, without asking nimbus, until the probe's sink has had so many more numbers.
func awaitReceived(t testing.TB, journal string, more int) {
	t.Helper()
	received := func() int { return strings.Count(textOf(t, journal), "received") }
	want := received() + more
	program.Await(t, fmt.Sprint(more, " more numbers are received"), func() bool { return received() >= want })
}

func TestTheLeaderDiesWithItsDisk(t *testing.T) {
	simulated(t, func(t *simulation) {
		c := startTrio(t, namedNodes)
		first := c.supervise("a")
		out := filepath.Join(c.root, "out")
		leader := c.awaitWhole()
		// This one is told of the leader alone, and has to pass on to its workers what it learns.
		old, err := access.Load(c.file)
		require.NoError(t, err)
		old.NATS = []string{"tls://" + c.port(leader, 1)}
		require.NoError(t, old.Write(c.file+".old"))
		cluster{t: t, file: c.file + ".old"}.startSupervisor("b", filepath.Join(c.root, "b"), 1)

		c.submit("p", "--out", out)
		follower := t.start(c.command("gale", "events", "p", "--follow"))
		program.Await(t, "the events are followed", func() bool { return strings.Contains(follower.Stdout.String(), "it runs") })
		c.nodes[leader].Kill()
		require.NoError(t, os.RemoveAll(c.dir(leader)))

		before := c.awaitFlow("p")
		assert.NotEqual(t, fmt.Sprint("n", leader), c.status().Leader)
		awaitReceived(t, out, 5000) // which takes longer than a supervisor may be silent
		assert.Equal(t, workerPIDs(before), workerPIDs(c.awaitFlow("p")))
		assert.Equal(t, 1, strings.Count(textOf(t, out), "emitted - 1\n"), "the spout has started once")
		assert.Zero(t, fromJSON[struct{ Topologies []struct{ Restarts int } }](t, c.gale("status", "p", "--json")).Topologies[0].Restarts)
		assert.Regexp(t, fmt.Sprintf(`n%d +\S+ +down`, leader), c.gale("node", "list"))
		c.awaitEvent(fmt.Sprintf("the node n%d does not answer", leader))

		// A supervisor that has never seen the binary gets it from the two that are left.
		c.supervise("c")
		assert.Zero(t, first.Stop().Status)
		c.awaitFlow("p")
		c.awaitEvent("the supervisor a has left")

		// The list of nodes shows the present, and the timeline only what has lasted. That of p ends with its run.
		c.startNodes(leader)
		c.awaitWhole()
		c.awaitEvent(fmt.Sprintf("the node n%d answers again", leader))
		c.gale("kill", "p")
		assertAllReceived(t, out, "-")
		assert.Zero(t, c.awaitState("p", "finished").Outcomes.Lost)

		program.Await(t, "the follower has caught up", func() bool { return follower.Stdout.String() == c.gale("events", "p") })
		told := follower.Stop()
		assert.Zero(t, told.Status)
		assert.Regexp(t, fmt.Sprintf(`(?s)lost its leader n%d\n.*leads, after .*the node n%[1]d does not answer.*the supervisor a is leaving.*the supervisor a has left.*the node n%[1]d answers again`, leader), told.Stdout)
	})
}

func TestWithoutAQuorumAndAfterAFullStop(t *testing.T) {
	simulated(t, func(t *simulation) {
		c := startTrio(t, namedNodes)
		supervisors := []*program.Process{c.supervise("a"), c.supervise("b")}
		out := filepath.Join(c.root, "out")
		c.submit("p", "--out", out)
		before := c.awaitFlow("p")

		leader := c.awaitWhole()
		other := (leader + 1) % 3
		stopped := c.nodes[leader].Stop()
		assert.Zero(t, stopped.Status)
		assert.Contains(t, stopped.Stderr, "handed the leadership over")
		c.nodes[other].Kill()
		program.Await(t, "the quorum is gone", func() bool { return run(t, c.command("gale", "node", "list")).Status == 1 })

		for _, p := range []*program.Process{
			t.start(c.command("gale", "status")), t.start(c.command("gale", "kill", "p")),
			t.start(c.command("gale", "node", "remove", "n0")), t.start(c.probe("q")),
		} {
			r := p.Wait()
			assert.Equal(t, 1, r.Status)
			assert.Contains(t, r.Stderr, "nimbus has no quorum: it needs 2 of its 3 nodes")
			assert.Contains(t, r.Stderr, c.addresses[leader])
			assert.Contains(t, r.Stderr, c.addresses[other])
		}
		awaitReceived(t, out, 100)

		c.startNodes(other)
		assert.Equal(t, workerPIDs(before), workerPIDs(c.awaitFlow("p")))

		for _, p := range append(supervisors, c.nodes[:]...) {
			p.Kill()
		}
		awaitGone(t, workerPIDs(before)...)
		r := run(t, c.command("gale", "list"))
		assert.Regexp(t, `cannot reach the cluster at tls://n\d\.test:`, r.Stderr)

		c.startNodes(0, 1, 2)
		c.awaitWhole()
		c.supervise("c") // whose folders are empty
		c.supervise("d")
		after := c.awaitTopology("p", "has new workers", func(s *nimbus.Status) bool {
			return !slices.ContainsFunc(workerPIDs(s), func(pid int) bool { return slices.Contains(workerPIDs(before), pid) })
		})
		assert.Equal(t, before.ID, after.ID)
		c.awaitFlow("p")
		c.awaitEvent("the supervisor a is down")
		events := c.gale("events")
		assert.Regexp(t, `(?s)it was submitted.*leader-lost.*leader-lost.*it runs again`, events, "the loss of the quorum, and the stop")
		assert.Equal(t, 1, strings.Count(events, "the supervisor a is down"))
	})
}
