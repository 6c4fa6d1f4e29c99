package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/gale-stream/gale/nimbus"
)

// fault is what befalls a victim.
type fault struct {
	Blow   blow   `json:"blow"`
	Victim victim `json:"victim"`
}

type (
	blow   string
	victim string
)

const (
	killed blow = "killed"
	frozen blow = "frozen"
	cutOff blow = "cut off"

	aWorker     victim = "worker"
	aSupervisor victim = "supervisor"
	theLeader   victim = "leader"
	// A follower loses the other nodes, and a link is that between the two followers. Everyone else still reaches them.
	aFollower victim = "follower"
	aLink     victim = "link"
)

// allFaults is one round of faults.
var allFaults = []fault{
	{killed, aWorker}, {killed, aSupervisor}, {killed, theLeader}, {cutOff, theLeader}, {frozen, aWorker}, {cutOff, aSupervisor},
	{killed, aWorker}, {frozen, theLeader}, {cutOff, aFollower}, {frozen, aSupervisor}, {cutOff, aLink}, {killed, aWorker},
}

// drawFaults returns n faults in a random order. They are the first of as many rounds as it takes, without the blows
// that cannot be dealt.
func drawFaults(n int, random *rand.Rand, can func(blow) bool) []fault {
	round := slices.DeleteFunc(slices.Clone(allFaults), func(f fault) bool { return !can(f.Blow) })
	order := slices.Repeat(round, n/len(round)+1)[:n]
	random.Shuffle(n, func(i, j int) { order[i], order[j] = order[j], order[i] })
	return order
}

// can reports whether this testbed can deal a blow.
func (c *testbed) can(b blow) bool {
	return b == killed || b == frozen && freeze != nil || b == cutOff && c.hosts != nil
}

// lasts is how long a freeze or a cut lasts at least. It is longer than NATS takes to notice one by itself.
const lasts = 8 * time.Second

// target is a fault with a victim of the present moment.
type target struct {
	fault
	// daemon is the victim's name, or its supervisor's, and pid a worker's.
	daemon string
	pid    int
	// from holds the daemons that a cut parts it from. Nil means everyone.
	from []string
}

func (c *testbed) aim(f fault, s *nimbus.Cluster, worker int) target {
	w := s.Topologies[0].Workers[worker]
	followers := slices.DeleteFunc(slices.Clone(nodeNames), func(name string) bool { return name == s.Leader })
	switch f.Victim {
	case theLeader:
		return target{fault: f, daemon: s.Leader}
	case aFollower:
		return target{fault: f, daemon: followers[worker], from: nodeNames}
	case aLink:
		return target{fault: f, daemon: followers[0], from: followers[1:]}
	case aSupervisor: // which is cut off from nimbus alone, so its worker still reaches the source and the table
		return target{fault: f, daemon: w.Supervisor, pid: w.PID, from: nodeNames}
	}
	return target{fault: f, daemon: w.Supervisor, pid: w.PID}
}

// deal strikes a target, and returns what undoes that.
func (c *testbed) deal(t target) (mend func() error, err error) {
	switch {
	case t.Victim == aWorker: // which its supervisor kills, if it is frozen
		return func() error { return nil }, signalProcess(t.pid, map[blow]os.Signal{killed: os.Kill, frozen: freeze}[t.Blow])
	case t.Blow == killed:
		return func() error { return c.launch(t.daemon, c.daemons[t.daemon].args...) }, c.kill(t.daemon)
	case t.Blow == frozen:
		process := c.daemons[t.daemon].Process
		return func() error { return process.Signal(thaw) }, process.Signal(freeze)
	}
	return c.hosts[t.daemon].Mend, c.cut(t.daemon, t.from)
}

func signalProcess(pid int, s os.Signal) error {
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	return errors.Join(process.Signal(s), process.Release())
}

// awaitNoticed waits until nimbus shows that it has dealt with a fault.
func (c *testbed) awaitNoticed(ctx context.Context, t target) (err error) {
	if t.Victim == aFollower || t.Victim == aLink {
		_, err = await(ctx, "a link is down", c.client.Nodes, func(m *nimbus.Membership) bool { return len(m.LinksDown) > 0 })
		return err
	}
	_, err = await(ctx, "it is replaced", c.client.List, func(s *nimbus.Cluster) bool {
		return allRun(s) && s.Leader != t.daemon && !slices.ContainsFunc(s.Topologies[0].Workers, func(w nimbus.Worker) bool { return w.PID == t.pid })
	})
	return err
}
