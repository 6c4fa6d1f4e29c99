//go:build unix

package e2e

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/program"
)

// crashNimbus kills nimbus, and with it the only NATS server, and starts it again.
func (f *farm) crashNimbus() {
	f.nimbus.Kill()
	f.startNimbus()
}

// crashInDrain runs a command that drains "p", and crashes nimbus while a frozen worker holds that up.
func (f *farm) crashInDrain(s control.Status, cmd invocation) *program.Process {
	pid := s.Workers[holder(s, "sum")].PID
	f.t.signalWorker(pid, syscall.SIGSTOP)
	p := f.t.start(cmd)
	f.crashAndThaw(pid)
	return p
}

// crashAndThaw crashes nimbus once "p" is draining, and then lets a frozen worker go on.
func (f *farm) crashAndThaw(pid int) {
	f.reaches(control.Draining)
	f.crashNimbus()
	f.t.signalWorker(pid, syscall.SIGCONT)
}

// finishes waits for a command during which nimbus crashed. If that was away for too long, the
// command has said so, and is given again.
func (f *farm) finishes(p *program.Process, cmd invocation) {
	f.t.Helper()
	if r := p.Wait(); r.Status != 0 {
		require.Regexp(f.t, "unavailable|NATS|quorum", r.Stderr)
		f.until("nimbus is back", func(control.Status) bool { return true })
		run(f.t, cmd)
	}
}

func TestNimbusCrashesInTheMiddleOfEachCommand(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b", "c")
		out := filepath.Join(f.dir, "out")

		submit := f.probe("p", "--out", out, "--open-delay", "1s")
		submitting := t.start(submit)
		submitted := f.until("its workers are started", func(s control.Status) bool {
			return len(s.Workers) == 2 && s.Workers[0].PID != 0 && s.Workers[1].PID != 0
		})
		f.crashNimbus()
		f.finishes(submitting, submit)
		s := f.flows()
		assert.Equal(t, pidsOf(submitted), pidsOf(s))

		rebalance := f.command("gale", "rebalance", "p", "--workers", "3", "--parallelism", "relay=4")
		rebalancing := f.crashInDrain(s, rebalance)
		f.until("the next generation is assigned", func(s control.Status) bool { return s.Generation == 2 })
		f.crashNimbus()
		f.finishes(rebalancing, rebalance)
		s = f.flows()
		assert.Len(t, s.Workers, 3)
		assert.Contains(t, s.Components, control.Component{Name: "relay", Parallelism: 4})
		succeed(t, rebalance)
		assert.Equal(t, pidsOf(s), pidsOf(f.flows()), "a retry changes nothing")

		kill := f.command("gale", "kill", "p")
		f.finishes(f.crashInDrain(s, kill), kill)
		ended := f.end()
		assert.Equal(t, submitted.ID, ended.ID)
		assert.Zero(t, ended.Restarts)
		assert.Len(t, journal(t, out)["received -"], int(ended.Stats.Ledger.Emitted))
		assertAllReceived(t, out, "-")
		awaitGone(t, pidsOf(s)...)
	})
}

func TestNimbusCrashesInTheMiddleOfAReplacement(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		out := filepath.Join(f.dir, "out")
		f.submit("p", "--out", out, "--tag", "old")
		old := f.flows()
		frozen := old.Workers[holder(old, "sum")].PID
		replacing := f.replaceFrozen(frozen, "--out", out, "--tag", "new")
		f.crashAndThaw(frozen)
		f.until("the new version is in charge", func(s control.Status) bool { return s.Replaces == old.ID })
		replacing.Wait()
		assert.Positive(t, f.flows().Gap)
		f.end()
		assertAllReceived(t, out, "old", "new")
	})
}

func TestTopologiesComeBackAfterAPowerCut(test *testing.T) {
	t := onThisMachine(test)
	f := startFarm(t, "a", "b")
	f.submit("p")
	before := f.flows()
	f.nimbus.Kill()
	for _, supervisor := range f.supervisors {
		supervisor.Kill()
	}
	awaitGone(t, pidsOf(before)...)

	f.startNimbus()
	f.addSupervisor("a")
	f.addSupervisor("b")
	assert.Equal(t, before.ID, f.flows(pidsOf(before)...).ID)
	assert.True(t, f.end().Stats.Tally.Uncounted)
}
