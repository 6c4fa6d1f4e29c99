package core

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// loadScript plays two supervisors of 16 slots, and workers whose live spout feeds a sink with calls of 50 ms.
// It writes down each decision of the autoscaler, and each size at which a topology starts.
type loadScript struct {
	*node
	out     strings.Builder
	offered float64
	// since is when the present step began. A sink cannot open with fatalTasks or more, or with under fewestTasks.
	since       time.Time
	fatalTasks  int
	fewestTasks int
	requests    int
	reports     map[control.WorkerID]*control.Report
}

// TestAutoscalingScripts is [TestScripts] for testdata/autoscaling.
func TestAutoscalingScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/autoscaling/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			s := &loadScript{reports: map[control.WorkerID]*control.Report{}}
			s.node = newNode(t, s.committed)
			s.run(control.Period)
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, "  ") {
					s.out.WriteString(line)
				}
				if step, ok := strings.CutPrefix(line, ">"); ok {
					s.since = s.now
					s.play(strings.Fields(step))
				}
			}
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(s.out.String()), 0o600))
				return
			}
			assert.Equal(t, string(want), s.out.String())
		})
	}
}

func (s *loadScript) say(format string, args ...any) {
	fmt.Fprintf(&s.out, "  %s\n", fmt.Sprintf(format, args...))
}

func (s *loadScript) committed(c state.Command) {
	after := s.now.Sub(s.since).Round(time.Second)
	switch c := c.(type) {
	case state.Scale:
		if c.Action != "" {
			s.say("%v: %s: %s", after, c.Action, c.Reason)
		}
	case state.Start:
		t := s.state.Topologies[c.ID]
		s.say("%v: %s runs on %d x %d slots with %d tasks", after, t.ID, t.Spec.Workers, t.Slots, t.Spec.Components[1].Parallelism)
	}
}

func (s *loadScript) play(w words) {
	var rebound spec.Rebound
	if text := w.text("bounds"); text != "" {
		var err error
		rebound, err = spec.ParseRebound(text)
		require.NoError(s.t, err)
	}
	var refusal error
	switch w[0] {
	case "submit":
		sub := submission(w[1], 2, max(1, w.number("slots")))
		sub.Spec.Components[0].Source = spec.Source{Live: true, Resumes: true, Deadline: time.Second}
		sub.Spec.Components[1].Needs.Movable, sub.Replace = !w.has("pinned"), w.has("replace")
		sub.Spec.Bounds = spec.Bounds{Slots: rebound.Slots, Tasks: rebound.Tasks}
		refusal = s.request(Admit(s.state, sub, s.now))
	case "offer":
		s.offered = float64(w.number("rate"))
		s.run(time.Duration(w.number("seconds")) * time.Second)
	case "break":
		s.fatalTasks, s.fewestTasks = w.number("tasks"), w.number("under")
	case "fail-over":
		s.failOver()
	case "status":
		status := s.view.Status(s.state, s.state.Named(w[1]), s.now)
		a, asked := status.Autoscaling, status.Placement.Asked.Total()
		s.say("bounds %q, %d changes, %d decisions%s%s%s", a.Bounds, a.Changes, len(a.Decisions), when(asked > 0, fmt.Sprintf(", asks for %d slots", asked)),
			when(a.Suspended != "", ", suspended: "+a.Suspended), when(a.Limit != "", ", limit: "+a.Limit))
	default:
		s.requests++
		refusal = s.request(Decide(s.state, control.Change{
			ID: control.ID(fmt.Sprint("r", s.requests)), Target: s.state.Named(w[1]).ID, Action: control.Action(w[0]),
			Rebound: rebound, Resize: control.Resize{Workers: w.number("workers"), Slots: w.number("slots")},
		}, s.now))
	}
	if refusal != nil {
		text, _, _ := strings.Cut(refusal.Error(), ", and the sink") // the rest is the planner's
		s.say("refused: %s", strings.ReplaceAll(text, "\n", "\n  "))
	}
}

func (s *loadScript) run(d time.Duration) {
	for range Ticks(d) {
		for _, name := range []string{"a", "b"} {
			s.view.OnHeartbeat(s.state, heartbeatOf(name, 16))
		}
		for _, t := range s.state.OldestFirst() {
			for i := 0; t.Placed() && i < len(t.Workers); i++ {
				s.report(t, i)
			}
		}
		s.tick()
		s.reconcile()
	}
}

// report sends a worker's report, in which the work is spread evenly over the sink's tasks.
func (s *loadScript) report(t *state.Topology, worker int) {
	const call = 50 * time.Millisecond
	id, tasks := t.WorkerID(worker), t.Spec.Components[1].Parallelism
	old := cmp.Or(s.reports[id], &control.Report{Stats: stats.Snapshot{Edges: []uint64{0}}})
	r := control.Report{Worker: id, Phase: control.Opened, Load: stats.Load{At: old.Load.At + control.Period}}
	ledger := old.Stats.Ledger
	switch {
	case s.fatalTasks > 0 && tasks >= s.fatalTasks:
		r.Phase, r.Error = control.Broken, "too many connections"
	case tasks < s.fewestTasks:
		r.Phase, r.Error = control.Broken, "out of memory"
	case t.Draining():
		r.Phase = control.Concluded
	case t.Flowing() && !t.Paused:
		offered := uint64(s.offered * control.Period.Seconds())
		done := min(offered, uint64(min(tasks, t.Width().Total()))*uint64(control.Period/call))
		ledger.Emitted, ledger.Complete, ledger.Shed = ledger.Emitted+offered, ledger.Complete+done, ledger.Shed+offered-done
	}
	for task, at := range t.Placement {
		if calls := (ledger.Complete + uint64(task-1)) / uint64(tasks); at == worker && task > 0 {
			r.Load.Tasks = append(r.Load.Tasks, stats.Task{ID: task, Calls: calls, Busy: time.Duration(calls) * call})
		}
	}
	s.reports[id] = &control.Report{Load: r.Load, Stats: stats.Snapshot{Ledger: ledger}}
	if r.Stats.Fit(&t.Spec); worker == t.Placement[0] {
		r.Stats.Ledger, r.Stats.Components[0].Roots.Ledger, r.Stats.Edges = ledger, ledger, []uint64{ledger.Complete}
	}
	s.view.OnReport(s.state, r)
}

func TestOnlyTheLatestDecisionsAreKept(t *testing.T) {
	s := &loadScript{reports: map[control.WorkerID]*control.Report{}}
	s.node = newNode(t, s.committed)
	s.run(control.Period)
	s.play(strings.Fields("submit job bounds=2-32"))
	for range 12 {
		s.play(strings.Fields("offer rate=240 seconds=20"))
		s.play(strings.Fields("offer rate=60 seconds=30"))
	}
	a := s.view.Status(s.state, s.state.Named("job"), s.now).Autoscaling
	assert.Equal(t, 24, a.Changes)
	require.Len(t, a.Decisions, 20)
	assert.True(t, slices.IsSortedFunc(a.Decisions, func(a, b control.Decision) int { return a.At.Compare(b.At) }))
	assert.WithinDuration(t, s.now, a.Decisions[19].At, 30*time.Second)
}

func TestTheTuplesOfASpoutThatIsShedWeighMore(t *testing.T) {
	two := spec.Spec{Components: []spec.Component{
		{Name: "calm", Kind: spec.Spout}, {Name: "flooded", Kind: spec.Spout},
		{Name: "a", Inputs: []spec.Input{{From: "calm"}}}, {Name: "b", Inputs: []spec.Input{{From: "flooded"}}},
	}}
	loads := []advisor.Load{{Offered: 100, Finished: 100, Allowed: 400}, {Offered: 400, Finished: 100, Missed: 300, Allowed: 4}, {}, {}}
	assert.InDeltaSlice(t, []float64{0.4, 1.6, 0.4, 1.6}, weights(&two, loads), 1e-9)
	assert.True(t, total(loads).Breached(), "what one spout may miss does not excuse another")
}

func TestTheOfferedRateOfAWaitingSpout(t *testing.T) {
	at := func(emitted, lag uint64, age time.Duration) *stats.Component {
		c := &stats.Component{Lag: lag, LagAge: age, TellsLag: lag > 0, Queue: 10, Blocked: true}
		c.Roots.Ledger.Emitted, c.Roots.Ledger.Complete = emitted, emitted
		return c
	}
	load := spoutLoad(spec.Source{}, at(0, 100, 0), at(100, 200, time.Second/2), 1)
	assert.Equal(t, []float64{400, 210, 0}, []float64{load.Offered, load.Backlog, load.Held}, "its lag is half a second old")
	assert.Equal(t, 100.0, spoutLoad(spec.Source{}, at(0, 0, 0), at(100, 0, 0), 1).Held, "it tells no lag")
}
