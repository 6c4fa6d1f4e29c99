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

	"github.com/gale-stream/gale/internal/access"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/perfguard"
)

// farm is a cluster whose daemons are all processes of their own, with one slot to a supervisor.
type farm struct {
	cluster
	dir, listen string
	nimbus      *process
	supervisors map[string]*process
	client      control.Client
	// ledgers holds the latest that each submission has shown.
	ledgers map[control.ID]perfguard.Ledger
}

func startFarm(t testing.TB, supervisors ...string) *farm {
	f := &farm{dir: t.TempDir(), listen: nodeAddress(t), supervisors: map[string]*process{}, ledgers: map[control.ID]perfguard.Ledger{}}
	f.cluster = cluster{t: t, file: filepath.Join(f.dir, "nimbus", "cluster.json")}
	f.startNimbus()
	f.awaitFile(f.nimbus)
	file, err := access.Load(f.file)
	require.NoError(t, err)
	f.client.Conn, err = file.Connect("test")
	require.NoError(t, err)
	t.Cleanup(f.client.Conn.Close)
	for _, name := range supervisors {
		f.addSupervisor(name)
	}
	return f
}

func (f *farm) startNimbus() {
	f.nimbus = start(f.t, command(f.t, "gale", "nimbus", "--dir", filepath.Dir(f.file), "--listen", f.listen))
}

func (f *farm) addSupervisor(name string) {
	f.supervisors[name] = f.startSupervisor(name, filepath.Join(f.dir, name), 1)
}

// until returns the first status of "p" that is wanted. Its ledger must never go backwards.
func (f *farm) until(what string, wanted func(control.Status) bool) (s control.Status) {
	f.t.Helper()
	defer func() {
		if f.t.Failed() {
			f.t.Logf("%s, %+v, workers %+v, setback %v", s.State, s.Stats.Ledger, s.Workers, s.Setback)
		}
	}()
	await(f.t, what, func() bool {
		var err error
		if s, err = f.client.Status(f.t.Context(), "p"); err != nil {
			return false
		}
		before, now := f.ledgers[s.ID], s.Stats.Ledger
		require.True(f.t, now.Emitted >= before.Emitted && now.Complete >= before.Complete && now.Lost >= before.Lost, "%+v after %+v", now, before)
		require.LessOrEqual(f.t, now.Settled(), now.Emitted)
		f.ledgers[s.ID] = now
		return wanted(s)
	})
	return s
}

func (f *farm) reaches(state control.State) control.Status {
	f.t.Helper()
	return f.until("it is "+string(state), func(s control.Status) bool { return s.State == state })
}

// flows waits until all workers run, none with a pid of the dead, and roots are completed.
func (f *farm) flows(dead ...int) control.Status {
	f.t.Helper()
	whole := f.until("all workers run", func(s control.Status) bool {
		return s.State == control.Running && !slices.ContainsFunc(s.Workers, func(w control.WorkerStatus) bool {
			return w.State != control.WorkerRunning || w.PID == 0 || slices.Contains(dead, w.PID)
		})
	})
	return f.until("roots are completed", func(s control.Status) bool { return s.Stats.Ledger.Complete > whole.Stats.Ledger.Complete })
}

// end drains "p", whose ledger must then balance.
func (f *farm) end() control.Status {
	f.t.Helper()
	f.gale("kill", "p")
	s := f.reaches(control.Finished)
	assert.False(f.t, s.Cut)
	assert.Equal(f.t, s.Stats.Ledger.Emitted, s.Stats.Ledger.Complete+s.Stats.Ledger.Lost)
	return s
}

func pidsOf(s control.Status) (pids []int) {
	for _, w := range s.Workers {
		pids = append(pids, w.PID)
	}
	return pids
}

// holder returns the index of the first worker with a task of the component.
func holder(s control.Status, component string) int {
	return slices.IndexFunc(s.Workers, func(w control.WorkerStatus) bool { return slices.Contains(w.Components, component) })
}

// killWorker waits until results flow again, and checks that no other worker was restarted.
func (f *farm) killWorker(before control.Status, index int, kill func()) control.Status {
	f.t.Helper()
	kill()
	after := f.flows(before.Workers[index].PID)
	want := pidsOf(before)
	want[index] = after.Workers[index].PID
	assert.Equal(f.t, want, pidsOf(after))
	assert.Equal(f.t, before.Workers[index].Incarnation+1, after.Workers[index].Incarnation)
	return after
}

func TestEachWorkerDiesAndThenASupervisor(t *testing.T) {
	t.Parallel()
	f := startFarm(t, "a", "b", "c", "d")
	f.submit("p", "--workers", "3")
	s := f.flows()
	require.Zero(t, holder(s, "numbers"))

	for i := range slices.Backward(s.Workers) {
		pid := s.Workers[i].PID
		if i == holder(s, "sum") { // so that it surely holds roots when it dies
			signalWorker(t, pid, syscall.SIGSTOP)
			f.until("roots pile up", func(s control.Status) bool { return s.Stats.Ledger.InFlight() > 0 })
		}
		s = f.killWorker(s, i, func() { signalWorker(t, pid, syscall.SIGKILL) })
		assert.Equal(t, i == 0, s.Stats.Tally.Uncounted, "only the spout's worker takes roots with it that nobody has counted")
	}
	assert.Contains(t, f.gale("status", "p"), "unknown number")

	victim := s.Workers[1]
	s = f.killWorker(s, 1, f.supervisors[victim.Supervisor].kill)
	assert.NotEqual(t, victim.Supervisor, s.Workers[1].Supervisor)
	assert.False(t, alive(victim.PID))

	s = f.end()
	assert.Equal(t, 4, s.Restarts)
	assert.Positive(t, s.Stats.Ledger.Lost)
	assert.EqualValues(t, 1, s.Stats.Undelivered, "nobody waits for the sink's total")
}

func TestAFrozenSupervisorIsLeftBehind(t *testing.T) {
	t.Parallel()
	for name, withWorker := range map[string]bool{"alone": false, "with its worker": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFarm(t, "a", "b", "c")
			out := filepath.Join(f.dir, "out")
			f.submit("p", "--out", out)
			s := f.flows()
			index := holder(s, "numbers")
			stale, supervisor := s.Workers[index].PID, f.supervisors[s.Workers[index].Supervisor]

			s = f.killWorker(s, index, func() {
				if supervisor.signal(syscall.SIGSTOP); withWorker {
					signalWorker(t, stale, syscall.SIGSTOP)
				}
			})
			// Paused, the topology passes nothing on, so all that arrives would be the stale spout's.
			f.gale("pause", "p")
			quiet := f.standsStill()
			received := journal(t, out)["received -"]
			if withWorker {
				require.True(t, alive(stale))
				signalWorker(t, stale, syscall.SIGCONT)
			}
			awaitGone(t, stale) // without the help of its supervisor
			supervisor.signal(syscall.SIGCONT)
			await(t, "the supervisor is back", func() bool { return len(f.status().Supervisors) == 3 })

			after := f.standsStill()
			assert.Equal(t, quiet.Stats.Ledger, after.Stats.Ledger)
			assert.Equal(t, s.Workers, after.Workers)
			assert.Equal(t, received, journal(t, out)["received -"])
			assert.Equal(t, 1, f.end().Restarts)
		})
	}
}

// standsStill waits until the ledger has been the same for some reports.
func (f *farm) standsStill() control.Status {
	f.t.Helper()
	var last perfguard.Ledger
	var since time.Duration
	return f.until("the ledger stands still", func(s control.Status) bool {
		if s.Stats.Ledger != last || since == 0 {
			last, since = s.Stats.Ledger, s.Elapsed
		}
		return s.Elapsed-since > 4*control.Period
	})
}

func TestABoltThatIsSlowToOpenIsLeftAlone(t *testing.T) {
	t.Parallel()
	f := startFarm(t, "a", "b")
	submit := start(t, f.probe("p", "--open-delay", fmt.Sprint(3*control.SupervisorTimeout+time.Second)))
	opening := f.until("only the sink's worker is not ready", func(s control.Status) bool {
		return len(s.Workers) == 2 && s.Workers[holder(s, "numbers")].State == control.WorkerReady && !slices.Contains(pidsOf(s), 0)
	})
	assert.Equal(t, control.Starting, opening.State)
	assert.Equal(t, control.WorkerStarting, opening.Workers[holder(opening, "sum")].State)

	require.Zero(t, submit.wait().status)
	running := f.flows()
	assert.Equal(t, pidsOf(opening), pidsOf(running))
	assert.Zero(t, running.Restarts)
}

func TestATopologyOutlivesItsSubmitter(t *testing.T) {
	t.Parallel()
	f := startFarm(t, "a", "b")
	submit := start(t, f.probe("p", "--wait"))
	f.flows()
	submit.kill()
	s := f.end()
	assert.EqualValues(t, 1, s.Stats.Undelivered)
	assert.Zero(t, s.Stats.Ledger.Lost)
}

func TestAWaitingSubmitterIsToldOfADeath(t *testing.T) {
	t.Parallel()
	f := startFarm(t, "a", "b")
	submit := start(t, f.probe("p", "--wait"))
	s := f.flows()
	index := holder(s, "sum")
	f.killWorker(s, index, func() { signalWorker(t, s.Workers[index].PID, syscall.SIGKILL) })
	ended := f.end()

	r := submit.wait()
	assert.Contains(t, r.stderr, "1 worker died")
	result := fromJSON[probeResult](t, strings.TrimSpace(r.stdout))
	assert.Equal(t, ended.Stats.Ledger, result.Outcomes)
	assert.Positive(t, result.Count, "the successor's letter has come")
	assert.Less(t, uint64(result.Count), result.Outcomes.Complete, "what the sink had summed went with it")
}

// BenchmarkRecovery times from a signal until the status shows that all workers run and that
// further roots are complete. Workers report four times a second, so that overstates the outage.
func BenchmarkRecovery(b *testing.B) {
	for _, victim := range []string{"numbers", "sum", "supervisor", "frozen supervisor"} {
		b.Run(victim, func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				f := startFarm(b, "a", "b", "c")
				f.submit("p")
				s := f.flows()
				index := max(0, holder(s, victim))
				kill := func() { signalWorker(b, s.Workers[index].PID, syscall.SIGKILL) }
				switch supervisor := f.supervisors[s.Workers[index].Supervisor]; victim {
				case "supervisor":
					kill = supervisor.kill
				case "frozen supervisor":
					kill = func() { supervisor.signal(syscall.SIGSTOP) }
				}
				b.StartTimer()
				f.killWorker(s, index, kill)
				b.StopTimer()
				f.end()
			}
		})
	}
}
