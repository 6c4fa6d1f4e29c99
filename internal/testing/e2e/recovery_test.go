//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/program"
)

func TestEachWorkerDiesAndThenASupervisor(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b", "c", "d")
		f.submit("p", "--workers", "3")
		s := f.flows()
		require.Zero(t, holder(s, "numbers"))

		for i := range slices.Backward(s.Workers) {
			pid := s.Workers[i].PID
			if i == holder(s, "sum") { // so that it surely holds roots when it dies
				t.signalWorker(pid, syscall.SIGSTOP)
				f.until("roots pile up", func(s control.Status) bool { return s.Stats.Ledger.InFlight() > 0 })
			}
			s = f.killWorker(s, i, func() { t.signalWorker(pid, syscall.SIGKILL) })
			assert.Equal(t, i == 0, s.Stats.Tally.Uncounted, "only the spout's worker takes roots with it that nobody has counted")
		}
		assert.Contains(t, f.gale("status", "p"), "unknown number")

		victim := s.Workers[1]
		s = f.killWorker(s, 1, f.supervisors[victim.Supervisor].Kill)
		assert.NotEqual(t, victim.Supervisor, s.Workers[1].Supervisor)
		assert.False(t, t.alive(victim.PID))

		s = f.end()
		assert.Equal(t, 4, s.Restarts)
		assert.Positive(t, s.Stats.Ledger.Lost)
		assert.Zero(t, s.Stats.Undelivered, "nobody waits for the sink's total")
	})
}

func TestAFrozenSupervisorIsLeftBehind(t *testing.T) {
	for name, withWorker := range map[string]bool{"alone": false, "with its worker": true} {
		t.Run(name, func(t *testing.T) { simulated(t, func(t *simulation) { freezeASupervisor(t, withWorker) }) })
	}
}

func freezeASupervisor(t testbed, withWorker bool) {
	f := startFarm(t, "a", "b", "c")
	out := filepath.Join(f.dir, "out")
	f.submit("p", "--out", out)
	s := f.flows()
	index := holder(s, "numbers")
	stale, supervisor := s.Workers[index].PID, f.supervisors[s.Workers[index].Supervisor]

	s = f.killWorker(s, index, func() {
		if supervisor.Signal(syscall.SIGSTOP); withWorker {
			t.signalWorker(stale, syscall.SIGSTOP)
		}
	})
	// Paused, the topology passes nothing on, so all that arrives would be the stale spout's.
	f.gale("pause", "p")
	quiet := f.standsStill()
	received := journal(t, out)["received -"]
	if withWorker {
		require.True(t, t.alive(stale))
		t.signalWorker(stale, syscall.SIGCONT)
	}
	awaitGone(t, stale) // without the help of its supervisor
	supervisor.Signal(syscall.SIGCONT)
	program.Await(t, "the supervisor is back", func() bool { return len(f.status().Supervisors) == 3 })

	after := f.standsStill()
	assert.Equal(t, quiet.Stats.Ledger, after.Stats.Ledger)
	assert.Equal(t, s.Workers, after.Workers)
	assert.Equal(t, received, journal(t, out)["received -"])
	assert.Equal(t, 1, f.end().Restarts)
}

func TestNobodyDiesWhenANodeFreezes(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := newFarm(t)
		credential := fileWith(t, f.dir, "credential", strings.Repeat("x", 40))
		addresses := []string{t.nodeAddress(), t.nodeAddress(), t.nodeAddress()}
		nodes := map[string]*program.Process{}
		for i, name := range []string{"nimbus", "second", "third"} {
			nodes[name] = t.start(command("gale", "nimbus", "--name", name, "--dir", filepath.Join(f.dir, name),
				"--listen", addresses[i], "--peers", strings.Join(addresses, ","), "--credential", credential))
		}
		f.awaitFile(nodes["nimbus"])
		f.populate([]string{"a", "b", "c", "d"})
		f.submit("p", "--workers", "4")
		before := f.flows()

		// A frozen node resets no connection, so its clients take longer to leave it than a supervisor
		// may otherwise be silent.
		leader := f.status().Leader
		follower := map[bool]string{true: "second", false: "third"}[leader != "second"]
		for _, name := range []string{follower, leader} {
			frozen := f.flows().Elapsed
			nodes[name].Signal(syscall.SIGSTOP)
			f.until("the time-out has passed", func(s control.Status) bool { return s.Elapsed > frozen+2*control.SupervisorTimeout })
			assert.Equal(t, pidsOf(before), pidsOf(f.flows()))
			nodes[name].Signal(syscall.SIGCONT)
		}
		f.flows()
		s := f.end()
		assert.Zero(t, s.Restarts)
		assert.Zero(t, s.Stats.Ledger.Lost)
	})
}

func TestABoltThatIsSlowToOpenIsLeftAlone(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		submit := t.start(f.probe("p", "--open-delay", fmt.Sprint(3*control.SupervisorTimeout+time.Second)))
		opening := f.until("only the sink's worker is not ready", func(s control.Status) bool {
			return len(s.Workers) == 2 && s.Workers[holder(s, "numbers")].State == control.WorkerReady && !slices.Contains(pidsOf(s), 0)
		})
		assert.Equal(t, control.Starting, opening.State)
		assert.Equal(t, control.WorkerStarting, opening.Workers[holder(opening, "sum")].State)

		require.Zero(t, submit.Wait().Status)
		running := f.flows()
		assert.Equal(t, pidsOf(opening), pidsOf(running))
		assert.Zero(t, running.Restarts)
	})
}

func TestATopologyOutlivesItsSubmitter(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		submit := t.start(f.probe("p", "--wait"))
		f.flows()
		submit.Kill()
		s := f.end()
		assert.EqualValues(t, 1, s.Stats.Undelivered)
		assert.Zero(t, s.Stats.Ledger.Lost)
	})
}

func TestAWaitingSubmitterIsToldOfADeath(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		submit := t.start(f.probe("p", "--wait"))
		s := f.flows()
		index := holder(s, "sum")
		f.killWorker(s, index, func() { t.signalWorker(s.Workers[index].PID, syscall.SIGKILL) })
		ended := f.end()

		r := submit.Wait()
		assert.Contains(t, r.Stderr, "1 worker died")
		assert.Contains(t, r.Stderr, `the sink "sum" died`)
		assert.Equal(t, 1, r.Status)
		result := fromJSON[probeResult](t, strings.TrimSpace(r.Stdout))
		assert.Equal(t, ended.Stats.Ledger, result.Outcomes)
		assert.Positive(t, result.Count, "the successor's letter has come")
		assert.Less(t, uint64(result.Count), result.Outcomes.Complete, "what the sink had summed went with it")
	})
}
