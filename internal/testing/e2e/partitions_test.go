//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/lan"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
)

// site is a cluster with TLS, whose daemons run in network namespaces. Commands run on the hub.
type site struct {
	machine
	*lan.Network
	dir, file string
}

// newSite starts a node on each of the first hosts, and leaves the other hosts free.
func newSite(t *testing.T, nodes, hosts int) site {
	network, err := lan.New(hosts)
	if err != nil && os.Getenv("GALE_NEED_NAMESPACES") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(network.Close)
	s := site{machine: onThisMachine(t), Network: network, dir: t.TempDir()}
	s.file = filepath.Join(s.dir, "n0", "cluster.json")

	var peers []string
	for _, h := range s.Hosts[:nodes] {
		peers = append(peers, h.Address)
	}
	succeed(s, command("gale", append([]string{"certs", "--out", s.dir}, peers...)...))
	var first *program.Process
	for i, h := range slices.Backward(s.Hosts[:nodes]) {
		name, secrets := fmt.Sprint("n", i), filepath.Join(s.dir, h.Address)
		first = s.start(s.on(h, "gale", "nimbus", "--name", name, "--dir", filepath.Join(s.dir, name), "--listen", h.Address,
			"--peers", strings.Join(peers, ","), "--tls", secrets, "--credential", filepath.Join(secrets, "credential")))
	}
	cluster{t: s, file: s.file}.awaitFile(first)
	return s
}

func (s site) on(h lan.Host, name string, args ...string) invocation {
	args = h.Enter(append([]string{s.binary(name)}, args...)...)
	nsenter, err := exec.LookPath(args[0])
	require.NoError(s, err)
	return invocation{program: nsenter, args: args[1:], env: []string{"GALE_CLUSTER=" + s.file}}
}

func (s site) supervise(host int) {
	name := fmt.Sprint("s", host)
	p := s.start(s.on(s.Hosts[host], "gale", "supervisor", "--name", name, "--dir", filepath.Join(s.dir, name)))
	program.Await(s, name+" is ready", func() bool { return strings.Contains(p.Stderr.String(), "is ready") })
}

// awaitNodes returns the first list of nodes that has a leader, and is wanted.
func (s site) awaitNodes(what string, wanted func(nimbus.Membership) bool) (m nimbus.Membership) {
	program.Await(s, what, func() bool {
		r := run(s, s.on(s.Hub, "gale", "node", "list", "--json"))
		if r.Status == 0 {
			m = fromJSON[nimbus.Membership](s, r.Stdout)
		}
		return r.Status == 0 && wanted(m)
	})
	return m
}

// received returns the numbers that the probe's sink has had so far, in order.
func received(t testbed, out string) (numbers []int) {
	text, _ := os.ReadFile(out) // which is missing at first
	for line := range strings.Lines(string(text)) {
		if number, ok := strings.CutPrefix(line, "received - "); ok && strings.HasSuffix(line, "\n") {
			numbers = append(numbers, fromJSON[int](t, number))
		}
	}
	return numbers
}

func TestResultsGoOnWhileLinksBetweenNodesAreCut(t *testing.T) {
	s := newSite(t, 3, 3)
	for host := range s.Hosts {
		s.supervise(host)
	}
	out := filepath.Join(s.dir, "out")
	succeed(s, s.on(s.Hub, "probe", "submit", "--workers", "3", "--rate", "100", "--out", out))
	// That is more than the queues could have held at a cut.
	flows := func() {
		before := len(received(s, out))
		program.Await(s, "results go on", func() bool { return len(received(s, out)) > before+300 })
	}
	m := s.awaitNodes("all links are up", func(m nimbus.Membership) bool { return len(m.Nodes) == 3 && len(m.LinksDown) == 0 })
	leader := slices.IndexFunc(m.Nodes, func(n nimbus.Member) bool { return n.Name == m.Leader })
	a, b := (leader+1)%3, (leader+2)%3

	require.NoError(t, s.Hosts[a].Cut(s.Hosts[b]))
	link := [2]string{m.Nodes[min(a, b)].Name, m.Nodes[max(a, b)].Name}
	s.awaitNodes("the link is down", func(m nimbus.Membership) bool { return slices.Equal(m.LinksDown, [][2]string{link}) })
	assert.Contains(t, succeed(s, s.on(s.Hub, "gale", "node", "list")), fmt.Sprintf("the link between %s and %s is down", link[0], link[1]))
	flows()
	program.Await(s, "the timeline has the link", func() bool { return strings.Contains(succeed(s, s.on(s.Hub, "gale", "events")), "link-down") })

	// Now its supervisor is cut off with it. Only the hub still reaches them.
	require.NoError(t, s.Hosts[a].Cut(s.Hosts[leader]))
	program.Await(s, "its worker has moved", func() bool {
		r := run(s, s.on(s.Hub, "gale", "status", "--json"))
		return r.Status == 0 && len(fromJSON[nimbus.Cluster](s, r.Stdout).Supervisors) == 2
	})
	flows()

	require.NoError(t, s.Hosts[a].Mend())
	s.awaitNodes("all links are up", func(m nimbus.Membership) bool { return len(m.LinksDown) == 0 })
}

func TestAWorkerThatIsCutOffNeverWritesBesideItsReplacement(t *testing.T) {
	s := newSite(t, 1, 3)
	s.supervise(1)
	out := filepath.Join(s.dir, "out")
	succeed(s, s.on(s.Hub, "probe", "submit", "--workers", "1", "--rate", "100", "--out", out))
	s.supervise(2)
	program.Await(s, "results come", func() bool { return len(received(s, out)) > 50 })

	// The replacement's spout starts again from 1. The sink's two inputs may swap neighbours, but not numbers far apart.
	require.NoError(t, s.Hosts[1].Cut(s.Hosts[0]))
	var since []int
	program.Await(s, "the replacement has run for a while", func() bool {
		all := received(s, out)
		i := slices.Index(all[50:], 1)
		since = all[50+max(i, 0):]
		return i >= 0 && len(since) >= 200
	})
	slices.Sort(since)
	assert.Len(t, slices.Compact(slices.Clone(since)), len(since), "a number has come twice")
	assert.Less(t, since[len(since)-1], len(since)+50, "a number has come from the first worker")
}
