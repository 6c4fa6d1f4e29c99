//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/world"
)

// tally is the command that submits that program as "p".
func (f *farm) tally(args ...string) invocation {
	return f.command("tally", append([]string{"submit", "--name", "p", "--out", filepath.Join(f.dir, "counts")}, args...)...)
}

// commits waits until the topology runs, and has committed further epochs.
func (f *farm) commits() control.Status {
	f.t.Helper()
	clear(f.ledgers) // which a rewind takes back
	before := f.reaches(control.Running)
	return f.until("epochs commit", func(s control.Status) bool {
		clear(f.ledgers)
		return s.State == control.Running && s.Checkpoint.Epoch > before.Checkpoint.Epoch+2 && !slices.Contains(pidsOf(s), 0)
	})
}

// requireTally kills the topology, and checks that it has counted the roots of its ledger, and some
// earlier ones, each once.
func (f *farm) requireTally(earlier uint64) {
	f.t.Helper()
	s := f.end()
	data, err := os.ReadFile(filepath.Join(f.dir, "counts"))
	require.NoError(f.t, err)
	var got []int
	require.NoError(f.t, json.Unmarshal(data, &got))
	want := make([]int, 1000)
	for n := range earlier + s.Stats.Ledger.Emitted {
		want[n%1000]++
	}
	require.Equal(f.t, want, got)
}

func TestKeyedStateFollowsARebalanceFromTwoToFiveToThreeTasks(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b", "c")
		succeed(t, f.tally())
		f.commits()
		f.gale("rebalance", "p", "--workers", "3", "--parallelism", "count=5")
		f.commits()
		f.gale("rebalance", "p", "--workers", "2", "--parallelism", "count=3")
		assert.Equal(t, 3, f.commits().Components[1].Parallelism)
		f.requireTally(0)
	})
}

func TestAReplacementTakesTheStateOverOrIsRefused(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		succeed(t, f.tally())
		first := f.commits()

		renamed := run(t, f.tally("--replace", "--counter", "other"))
		assert.Equal(t, 1, renamed.Status)
		assert.Contains(t, renamed.Stderr, "give --drop-state count")
		assert.Equal(t, first.ID, f.commits().ID, "the old version runs on")

		succeed(t, f.tally("--replace"))
		f.commits()
		cluster, err := f.client.List(t.Context())
		require.NoError(t, err)
		f.requireTally(cluster.Topologies[0].Stats.Ledger.Emitted)

		succeed(t, f.tally("--replace", "--counter", "other", "--drop-state", "count", "--drop-state", "numbers"))
		f.commits()
		f.requireTally(0)
	})
}

func TestARollbackDropsAFieldOnlyOnRequest(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		succeed(t, f.tally("--notes", "short"))
		f.commits()
		succeed(t, f.tally("--replace", "--notes", "long"))
		newer := f.commits()

		refused := run(t, f.command("gale", "rollback", "p"))
		assert.Equal(t, 1, refused.Status)
		assert.Contains(t, refused.Stderr, "--drop-state notes:Added")
		assert.Equal(t, newer.ID, f.commits().ID, "the newer version runs on")

		f.gale("rollback", "p", "--drop-state", "notes:Added")
		assert.NotEqual(t, newer.ID, f.commits().ID)
	})
}

func TestRewindOutlivesAWorkerAndThenTheWholeCluster(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		succeed(t, f.tally("--recovery", "rewind"))
		before := f.commits()
		t.signalWorker(before.Workers[1].PID, syscall.SIGKILL)
		f.until("all workers are new", func(s control.Status) bool { clear(f.ledgers); return s.Generation > before.Generation })
		f.commits()

		f.nimbus.Kill()
		for _, supervisor := range f.supervisors {
			supervisor.Kill()
		}
		f.startNimbus()
		f.addSupervisor("a")
		f.addSupervisor("b")
		f.until("all workers are new again", func(s control.Status) bool { clear(f.ledgers); return s.Generation > before.Generation+1 })
		assert.Zero(t, f.commits().Stats.Ledger.Lost)
		f.requireTally(0)
	})
}

// A sink skips an epoch whose key it has seen, so a key that came again would cost the new epoch's rows.
func TestAfterARestoreNoEpochHasTheKeyOfAnother(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		folder, backUp, epochs := filepath.Dir(f.file), filepath.Join(t.TempDir(), "back-up"), filepath.Join(t.TempDir(), "epochs")
		stop := func() {
			f.nimbus.Kill()
			for _, supervisor := range f.supervisors {
				supervisor.Kill()
			}
		}
		runOn := func(after control.Status) {
			f.startNimbus()
			f.addSupervisor("a")
			f.addSupervisor("b")
			f.until("all workers are new", func(s control.Status) bool { clear(f.ledgers); return s.Generation > after.Generation })
			f.commits()
			stop()
		}
		succeed(t, f.tally("--epochs", epochs))
		before := f.commits()
		stop()
		require.NoError(t, world.CopyDir(backUp, folder))
		require.NoError(t, os.Remove(epochs))

		runOn(before)
		require.NoError(t, errors.Join(os.RemoveAll(folder), os.Rename(backUp, folder)))
		runOn(before)
		keys := strings.Fields(textOf(t, epochs))
		slices.Sort(keys)
		require.GreaterOrEqual(t, len(keys), 6)
		assert.Equal(t, keys, slices.Compact(slices.Clone(keys)))
	})
}
