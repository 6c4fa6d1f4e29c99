//go:build unix

package e2e

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/outcome"
)

// farm is a cluster whose daemons are all processes of their own, with one slot to a supervisor.
type farm struct {
	cluster
	dir, listen string
	nimbus      *program.Process
	supervisors map[string]*program.Process
	client      control.Client
	// ledgers holds the latest that each submission has shown.
	ledgers map[control.ID]outcome.Ledger
}

func newFarm(t testbed) *farm {
	f := &farm{dir: t.TempDir(), listen: t.nodeAddress(), supervisors: map[string]*program.Process{}, ledgers: map[control.ID]outcome.Ledger{}}
	f.cluster = cluster{t: t, file: filepath.Join(f.dir, "nimbus", "cluster.json")}
	return f
}

// startFarm starts one with a single nimbus node.
func startFarm(t testbed, supervisors ...string) *farm {
	f := newFarm(t)
	f.startNimbus()
	f.awaitFile(f.nimbus)
	f.populate(supervisors)
	return f
}

// populate connects to a nimbus that is ready, and starts supervisors.
func (f *farm) populate(supervisors []string) {
	file, err := access.Load(f.file)
	require.NoError(f.t, err)
	f.client.Conn, err = file.Connect(f.t.system(), "test")
	require.NoError(f.t, err)
	f.t.Cleanup(f.client.Conn.Close)
	for _, name := range supervisors {
		f.addSupervisor(name)
	}
}

func (f *farm) startNimbus() {
	f.nimbus = f.t.start(command("gale", "nimbus", "--dir", filepath.Dir(f.file), "--listen", f.listen))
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
	program.Await(f.t, what, func() bool {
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

// standsStill waits until the ledger has been the same for some reports.
func (f *farm) standsStill() control.Status {
	f.t.Helper()
	var last outcome.Ledger
	var since time.Duration
	return f.until("the ledger stands still", func(s control.Status) bool {
		if s.Stats.Ledger != last || since == 0 {
			last, since = s.Stats.Ledger, s.Elapsed
		}
		return s.Elapsed-since > 4*control.Period
	})
}
