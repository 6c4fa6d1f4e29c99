//go:build unix

package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/access"
	"github.com/gale-stream/gale/internal/roster"
)

// trio is a nimbus of three nodes, n0 to n2, with TLS.
type trio struct {
	cluster
	root      string
	addresses []string
	nodes     [3]*process
}

func startTrio(t testing.TB) *trio {
	root := t.TempDir()
	c := &trio{cluster: cluster{t: t, file: filepath.Join(root, "n0", "cluster.json")}, root: root}
	succeed(t, command(t, "gale", "certs", "--out", root, "127.0.0.1"))
	for range c.nodes {
		c.addresses = append(c.addresses, nodeAddress(t))
	}
	c.startNodes(0, 1, 2)
	c.awaitFile(c.nodes[0])
	c.file = fileWith(t, root, "cluster.json", textOf(t, c.file)) // which outlives the node's disk
	require.NoError(t, os.Chmod(c.file, 0o600))
	c.awaitWhole()
	return c
}

func (c *trio) secrets() string { return filepath.Join(c.root, "127.0.0.1") }

func (c *trio) dir(node int) string { return filepath.Join(c.root, fmt.Sprint("n", node)) }

// port returns the address of one of a node's four ports.
func (c *trio) port(node int, offset uint16) string {
	first := netip.MustParseAddrPort(c.addresses[node])
	return netip.AddrPortFrom(first.Addr(), first.Port()+offset).String()
}

func (c *trio) startNodes(nodes ...int) {
	for _, i := range nodes {
		cmd := command(c.t, "gale", "nimbus", "--dir", c.dir(i), "--name", fmt.Sprint("n", i), "--listen", c.addresses[i])
		cmd.Env = append(cmd.Env, "GALE_PEERS="+strings.Join(c.addresses, ","),
			"GALE_TLS="+c.secrets(), "GALE_CREDENTIAL="+filepath.Join(c.secrets(), "credential"))
		c.nodes[i] = start(c.t, cmd)
	}
}

// awaitWhole waits until all nodes vote and hold the binaries, and returns the leader.
func (c *trio) awaitWhole() int {
	c.t.Helper()
	var v roster.View
	await(c.t, "the three are whole", func() bool {
		out, err := c.command("gale", "node", "list", "--json").Output()
		if err != nil {
			return false
		}
		v = fromJSON[roster.View](c.t, string(out))
		return len(v.Nodes) == 3 && v.Copies == 3 && !v.Changing &&
			!slices.ContainsFunc(v.Nodes, func(n roster.Node) bool { return !n.Up || !n.Voter })
	})
	return slices.IndexFunc(v.Nodes, func(n roster.Node) bool { return n.Name == v.Leader })
}

func (c *trio) supervise(name string) *process {
	return c.startSupervisor(name, filepath.Join(c.root, name), 1)
}

// awaitReceived waits, without asking nimbus, until the probe's sink has had so many more numbers.
func awaitReceived(t testing.TB, journal string, more int) {
	t.Helper()
	received := func() int { return strings.Count(textOf(t, journal), "received") }
	want := received() + more
	await(t, fmt.Sprint(more, " more numbers are received"), func() bool { return received() >= want })
}

func TestTheLeaderDiesWithItsDisk(t *testing.T) {
	t.Parallel()
	c := startTrio(t)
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
	c.nodes[leader].kill()
	require.NoError(t, os.RemoveAll(c.dir(leader)))

	before := c.awaitFlow("p")
	assert.NotEqual(t, fmt.Sprint("n", leader), c.status().Leader)
	awaitReceived(t, out, 5000) // which takes longer than a supervisor may be silent
	assert.Equal(t, before.pids(), c.awaitFlow("p").pids())
	assert.Equal(t, 1, strings.Count(textOf(t, out), "emitted - 1\n"), "the spout has started once")
	assert.Zero(t, fromJSON[struct{ Topologies []struct{ Restarts int } }](t, c.gale("status", "p", "--json")).Topologies[0].Restarts)
	assert.Regexp(t, fmt.Sprintf(`n%d +\S+ +down`, leader), c.gale("node", "list"))

	// A supervisor that has never seen the binary gets it from the two that are left.
	c.supervise("c")
	assert.Zero(t, first.stop().status)
	c.awaitFlow("p")

	c.startNodes(leader)
	c.awaitWhole()
	c.gale("kill", "p")
	assertAllReceived(t, out, "-")
	assert.Zero(t, c.awaitState("p", "finished").Outcomes.Lost)
}

func TestWithoutAQuorumAndAfterAFullStop(t *testing.T) {
	t.Parallel()
	c := startTrio(t)
	supervisors := []*process{c.supervise("a"), c.supervise("b")}
	out := filepath.Join(c.root, "out")
	c.submit("p", "--out", out)
	before := c.awaitFlow("p")

	leader := c.awaitWhole()
	other := (leader + 1) % 3
	stopped := c.nodes[leader].stop()
	assert.Zero(t, stopped.status)
	assert.Contains(t, stopped.stderr, "handed the leadership over")
	c.nodes[other].kill()
	await(t, "the quorum is gone", func() bool { return run(t, c.command("gale", "node", "list")).status == 1 })

	for _, p := range []*process{
		start(t, c.command("gale", "status")), start(t, c.command("gale", "kill", "p")),
		start(t, c.command("gale", "node", "remove", "n0")), start(t, c.probe("q")),
	} {
		r := p.wait()
		assert.Equal(t, 1, r.status)
		assert.Contains(t, r.stderr, "nimbus has no quorum: it needs 2 of its 3 nodes")
		assert.Contains(t, r.stderr, c.addresses[leader])
		assert.Contains(t, r.stderr, c.addresses[other])
	}
	awaitReceived(t, out, 100)

	c.startNodes(other)
	assert.Equal(t, before.pids(), c.awaitFlow("p").pids())

	for _, p := range append(supervisors, c.nodes[:]...) {
		p.kill()
	}
	awaitGone(t, before.pids()...)
	r := run(t, c.command("gale", "list"))
	assert.Contains(t, r.stderr, "cannot reach the cluster at tls://127.0.0.1:")

	c.startNodes(0, 1, 2)
	c.awaitWhole()
	c.supervise("c") // whose folders are empty
	c.supervise("d")
	after := c.awaitTopology("p", "has new workers", func(s topologyStatus) bool {
		return !slices.ContainsFunc(s.pids(), func(pid int) bool { return slices.Contains(before.pids(), pid) })
	})
	assert.Equal(t, before.ID, after.ID)
	c.awaitFlow("p")
}
