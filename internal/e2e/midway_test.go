//go:build unix

package e2e

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
)

// crashNimbus kills nimbus, and with it the only NATS server, and starts it again.
func (f *farm) crashNimbus() {
	f.nimbus.kill()
	f.startNimbus()
}

// crashInDrain runs a command that drains "p", and crashes nimbus while a frozen worker holds that up.
func (f *farm) crashInDrain(s control.Status, cmd *exec.Cmd) *process {
	pid := s.Workers[holder(s, "sum")].PID
	signalWorker(f.t, pid, syscall.SIGSTOP)
	p := start(f.t, cmd)
	f.crashAndThaw(pid)
	return p
}

// crashAndThaw crashes nimbus once "p" is draining, and then lets a frozen worker go on.
func (f *farm) crashAndThaw(pid int) {
	f.reaches(control.Draining)
	f.crashNimbus()
	signalWorker(f.t, pid, syscall.SIGCONT)
}

// finishes waits for a command during which nimbus crashed. If that was away for too long, the
// command has said so, and is given again.
func (f *farm) finishes(p *process) {
	f.t.Helper()
	if r := p.wait(); r.status != 0 {
		require.Regexp(f.t, "unavailable|NATS|quorum", r.stderr)
		f.until("nimbus is back", func(control.Status) bool { return true })
		run(f.t, f.command(p.cmd.Path, p.cmd.Args[1:]...))
	}
}

func TestNimbusCrashesInTheMiddleOfEachCommand(t *testing.T) {
	t.Parallel()
	f := startFarm(t, "a", "b", "c")
	out := filepath.Join(f.dir, "out")

	submit := start(t, f.probe("p", "--out", out, "--open-delay", "1s"))
	submitted := f.until("its workers are started", func(s control.Status) bool {
		return len(s.Workers) == 2 && s.Workers[0].PID != 0 && s.Workers[1].PID != 0
	})
	f.crashNimbus()
	f.finishes(submit)
	s := f.flows()
	assert.Equal(t, pidsOf(submitted), pidsOf(s))

	rebalance := []string{"rebalance", "p", "--workers", "3", "--parallelism", "relay=4"}
	rebalancing := f.crashInDrain(s, f.command("gale", rebalance...))
	f.until("the next generation is assigned", func(s control.Status) bool { return s.Generation == 2 })
	f.crashNimbus()
	f.finishes(rebalancing)
	s = f.flows()
	assert.Len(t, s.Workers, 3)
	assert.Contains(t, s.Components, control.Component{Name: "relay", Parallelism: 4})
	f.gale(rebalance...)
	assert.Equal(t, pidsOf(s), pidsOf(f.flows()), "a retry changes nothing")

	f.finishes(f.crashInDrain(s, f.command("gale", "kill", "p")))
	ended := f.end()
	assert.Equal(t, submitted.ID, ended.ID)
	assert.Zero(t, ended.Restarts)
	assert.Len(t, journal(t, out)["received -"], int(ended.Stats.Ledger.Emitted))
	assertAllReceived(t, out, "-")
	awaitGone(t, pidsOf(s)...)
}

func TestNimbusCrashesInTheMiddleOfAReplacement(t *testing.T) {
	t.Parallel()
	f := startFarm(t, "a", "b")
	out := filepath.Join(f.dir, "out")
	f.submit("p", "--out", out, "--tag", "old")
	old := f.flows()
	frozen := old.Workers[holder(old, "sum")].PID
	replacing := f.replaceFrozen(frozen, "--out", out, "--tag", "new")
	f.crashAndThaw(frozen)
	f.until("the new version is in charge", func(s control.Status) bool { return s.Replaces == old.ID })
	replacing.wait()
	assert.Positive(t, f.flows().Gap)
	f.end()
	assertAllReceived(t, out, "old", "new")
}

func TestTopologiesComeBackAfterAPowerCut(t *testing.T) {
	t.Parallel()
	f := startFarm(t, "a", "b")
	f.submit("p")
	before := f.flows()
	f.nimbus.kill()
	for _, supervisor := range f.supervisors {
		supervisor.kill()
	}
	awaitGone(t, pidsOf(before)...)

	f.startNimbus()
	f.addSupervisor("a")
	f.addSupervisor("b")
	assert.Equal(t, before.ID, f.flows(pidsOf(before)...).ID)
	assert.True(t, f.end().Stats.Tally.Uncounted)
}
