package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/internal/testing/world"
)

// simulation is a cluster on the fake clock.
type simulation struct {
	*testing.T
	world        *world.World
	file, binary string
	client       control.Client
}

var alike = [2]string{"cpu", "cpu"}

// simulate starts a nimbus, and two supervisors of the given classes.
func simulate(t *testing.T, w *world.World, classes [2]string) *simulation {
	dir := w.TempDir()
	s := &simulation{T: t, world: w, file: filepath.Join(dir, "cluster.json")}
	w.Install("gale", world.Gale)
	s.binary = w.Install("mobile", func(p *world.Process) int {
		// A connection has no latency in the instant that it opens. Workers that start together could finish in it.
		time.Sleep(time.Duration(p.PID()) * time.Microsecond)
		return app().Run(p.Context(), p.Args[1:], p.Stdout, p.Stderr)
	})
	w.Start(world.Command{Machine: "127.0.0.2", Args: []string{"gale", "nimbus", "--dir", dir, "--listen", "127.0.0.2:7420"}, Stdout: io.Discard, Stderr: io.Discard})
	program.Await(t, "the cluster is ready", func() bool { _, err := os.Stat(s.file); return err == nil })
	for i, name := range []string{"a", "b"} {
		s.start("gale", "supervisor", "--name", name, "--dir", w.TempDir(), "--slots", "1", "--class", classes[i], "--cluster", s.file)
	}
	file, err := access.Load(s.file)
	require.NoError(t, err)
	s.client.Conn, err = file.Connect(w.Host("127.0.0.2"), "test")
	require.NoError(t, err)
	t.Cleanup(s.client.Conn.Close)
	program.Await(t, "the supervisors have joined", func() bool { c, _ := s.client.List(t.Context()); return len(c.Supervisors) == 2 })
	return s
}

// start returns a function that waits for the process, which must exit with 0, and returns its standard output.
func (s *simulation) start(args ...string) (succeed func() string) {
	var stdout, stderr program.Output
	p := s.world.Start(world.Command{Machine: "127.0.0.1", Args: args, Stdout: &stdout, Stderr: &stderr})
	return func() string {
		s.Helper()
		assert.Zero(s, p.Wait(), "%q: %s", args, &stderr)
		return stdout.String()
	}
}

func (s *simulation) mobile(command, name string, args ...string) (answer func() printed) {
	succeed := s.start(slices.Concat([]string{"mobile", command, "--json", "--cluster", s.file, "--name", name}, args)...)
	return func() (got printed) {
		s.Helper()
		assert.NoError(s, json.Unmarshal([]byte(succeed()), &got))
		return got
	}
}

// until returns the first results of a topology that are wanted, with the figures of its workers.
func (s *simulation) until(name string, wanted func(*control.Results) bool) *control.Results {
	unseen := func(w control.WorkerStatus) bool { return w.State == control.WorkerRunning && w.PID == 0 }
	for limit := time.Now().Add(time.Minute); ; time.Sleep(latency) {
		require.True(s, time.Now().Before(limit), "%s does not get there", name)
		if r, err := s.client.Results(s.Context(), control.Query{Name: name}); err == nil && wanted(r) && !slices.ContainsFunc(r.Status.Workers, unseen) {
			return r
		}
	}
}

// latency is what makes the input last for some epochs, since work takes no time on the fake clock.
const latency = 30 * time.Millisecond

func TestTheAnswerIsExactWhicheverWorkerIsKilled(t *testing.T) {
	lines, want := generate(10_000, 20, 10)
	rows := writeFile(t, "rows.csv", lines...)
	moments := map[string]func(*control.Results) bool{
		"start":  func(r *control.Results) bool { return !r.Status.Started.IsZero() },
		"midway": func(r *control.Results) bool { return r.Status.Checkpoint.Epoch > 0 },
		"answer": func(r *control.Results) bool { return r.Values.Sent > 1 }, // which has three parts
	}
	world.Run(t, 1, func(t *testing.T, w *world.World) {
		s := simulate(t, w, alike)
		w.SetLatency(latency)
		for _, moment := range slices.Sorted(maps.Keys(moments)) {
			for worker := range 2 {
				name := fmt.Sprint(moment, "-", worker)
				waiting := s.mobile("submit", name, "--binary", s.binary, "--wait", rows)
				before := s.until(name, moments[moment]).Status
				require.Equal(t, moment == "answer", before.Stats.Ledger.Complete == want.Outcomes.Emitted, name)
				w.Process(before.Workers[worker].PID).Kill()
				assertAnswer(t, want, waiting())
				assertAnswer(t, want, s.mobile("results", name)())
				assert.Equal(t, 1, s.until(name, moments[moment]).Status.Restarts, name)
			}
		}
	})
}

func TestTheAnswerIsFetchedAfterASubmitThatDidNotWait(t *testing.T) {
	lines, want := generate(300, 20, 3)
	rows := writeFile(t, "rows.csv", lines...)
	world.Run(t, 1, func(t *testing.T, w *world.World) {
		s := simulate(t, w, alike)
		s.start("mobile", "submit", "--cluster", s.file, "--binary", s.binary, "--top", "3", rows)()
		s.until("mobile", func(r *control.Results) bool { return r.Status.State.Ended() })
		require.NoError(t, os.Remove(rows))
		assertAnswer(t, want, s.mobile("results", "mobile")())
	})
}

func TestTheAnswerIsExactAcrossMoves(t *testing.T) {
	lines, want := generate(6000, 20, 10)
	rows := writeFile(t, "rows.csv", lines...)
	world.Run(t, 1, func(t *testing.T, w *world.World) {
		s := simulate(t, w, [2]string{"quick", "slow"})
		got := s.mobile("submit", "mobile", "--binary", s.binary, "--wait", "--benchmark", "--rate", "200", rows)()
		assertAnswer(t, want, got)
		placement := s.until("mobile", func(r *control.Results) bool { return r.Status.State.Ended() }).Status.Placement
		assert.Empty(t, placement.Anchor)
		assert.Positive(t, placement.Moves)
	})
}
