package core

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/planner"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// simulation plays supervisors and workers around a leader. Its workers run as fast as true rates allow,
// and report that with some noise.
type simulation struct {
	*node
	random *rand.Rand
	alive  map[string]control.Heartbeat
	// rates is the truth, by component and class. offered bounds the roots a second.
	rates   map[string]map[string]float64
	offered float64
	// fatal is a combination whose worker of job cannot open, and stuck keeps drains from ending.
	fatal scheduler.Combination
	stuck bool
	// late lets that worker open, and break only once tuples flow.
	late bool
	// badHost is a supervisor on which the workers of job break, or "*" for all.
	badHost string
	// failingClass is a class on which every call of parse fails, so that nothing gets past it.
	failingClass string
	// edit, if set, has the last word on each report.
	edit    func(*state.Topology, *control.Report)
	reports map[control.WorkerID]*control.Report
	moves   []string
}

func newSimulation(t require.TestingT, classes ...string) *simulation {
	f := &simulation{
		random: rand.New(rand.NewPCG(6, 6)), offered: 1e9,
		alive: map[string]control.Heartbeat{}, reports: map[control.WorkerID]*control.Report{},
		rates: map[string]map[string]float64{
			"parse": {"cpu": 400, "gpu": 200, "old": 180, "new": 900},
			"model": {"cpu": 100, "gpu": 800, "old": 50, "new": 100},
			"store": {"cpu": 1500, "gpu": 700, "old": 900, "new": 900},
		},
	}
	f.node = newNode(t, func(c state.Command) {
		switch c := c.(type) {
		case state.Move:
			f.moves = append(f.moves, c.Reason)
		case state.MoveTo:
			f.moves = append(f.moves, c.Reason)
		case state.SetWidth:
			if f.state.Topologies[c.ID].Placed() {
				f.moves = append(f.moves, c.Reason)
			}
		}
	})
	for _, class := range classes {
		f.join(class, class)
	}
	return f
}

func (f *simulation) join(name, class string) {
	h := heartbeatOf(name, 1)
	h.Host.Boot, h.Class, h.Memory = f.now.UnixNano(), class, 8<<30
	f.alive[name] = h
	f.run(control.Period)
}

// pipeline returns a movable chain of a spout and the bolts that the simulation has rates for.
func pipeline(id string, workers int) control.Submission {
	sub := submission(id, workers, 1)
	sub.Spec.Components = sub.Spec.Components[:1]
	sub.Spec.Components[0].Source.Resumes = true
	for i, name := range []string{"parse", "model", "store"} {
		sub.Spec.Components = append(sub.Spec.Components, spec.Component{
			Name: name, Kind: spec.Bolt, Parallelism: 1, Calls: spec.Calls{HangAfter: time.Minute}, Needs: spec.Needs{Movable: true},
			Inputs: []spec.Input{{From: sub.Spec.Components[i].Name, Grouping: spec.Shuffle}}, Outputs: []spec.Output{{Type: "int"}},
		})
	}
	return sub
}

func (f *simulation) submit(sub control.Submission) {
	require.NoError(f.t, sub.Validate())
	require.NoError(f.t, f.request(Admit(f.state, sub, f.now)))
}

func (f *simulation) change(c control.Change) error {
	c.ID, c.Target = control.NewID(), f.job().ID
	return f.request(Decide(f.state, c, f.now))
}

func (f *simulation) job() *state.Topology { return f.state.Named("job") }

func (f *simulation) status() control.Placement {
	return f.view.Status(f.state, f.job(), f.now).Placement
}

// classes returns that of each bolt.
func (f *simulation) classes() (classes []string) {
	for _, worker := range f.job().Placement[1:] {
		classes = append(classes, f.job().Workers[worker].Class)
	}
	return classes
}

func (f *simulation) run(d time.Duration) {
	for range Ticks(d) {
		for _, h := range f.alive {
			f.view.OnHeartbeat(f.state, h)
		}
		for t := range state.Generations(f.state.OldestFirst()) {
			f.work(t)
		}
		f.tick()
		f.reconcile()
	}
}

func (f *simulation) work(t *state.Topology) {
	call := func(task int) float64 {
		return 1 / f.rates[t.Spec.Components[task].Name][t.Workers[t.Placement[task]].Class]
	}
	loads := make([]float64, len(t.Workers))
	for task := 1; task < len(t.Placement); task++ {
		loads[t.Placement[task]] += call(task)
	}
	roots := uint64(min(f.offered, 1/slices.Max(loads)) * control.Period.Seconds())
	for i := range t.Workers {
		id := t.WorkerID(i)
		if _, alive := f.alive[t.Workers[i].Host.Name]; !alive || t.Workers[i].Vacant {
			continue
		}
		r := control.Report{Worker: id, Phase: control.Opened}
		r.Succession = control.Succession{Able: true, Listening: !t.Takeover.Listens.IsZero()}
		if old := f.reports[id]; old != nil {
			r.Load, r.Stats.Ledger = stats.Load{At: old.Load.At + control.Period, Tasks: slices.Clone(old.Load.Tasks)}, old.Stats.Ledger
			r.Stats.Edges = slices.Clone(old.Stats.Edges)
		} else {
			r.Stats.Edges = make([]uint64, 3)
			for task, worker := range t.Placement {
				if worker == i {
					r.Load.Tasks = append(r.Load.Tasks, stats.Task{ID: task})
				}
			}
		}
		for k := range r.Load.Tasks {
			task := &r.Load.Tasks[k]
			if f.breaks(t, task.ID) {
				r.Phase, r.Error = control.Broken, "it cannot open here"
			}
			if t.Stage == state.Running {
				f.count(t, &r, task, roots, call(task.ID))
			}
		}
		if t.Draining() && !f.stuck {
			r.Phase = control.Concluded
		}
		if f.edit != nil {
			f.edit(t, &r)
		}
		f.reports[id] = &r
		f.view.OnReport(f.state, r)
	}
}

// breaks reports whether a task breaks its worker now.
func (f *simulation) breaks(t *state.Topology, task int) bool {
	i := t.Placement[task]
	fatal := f.fatal == scheduler.Combination{Component: t.Spec.Components[task].Name, Class: t.Workers[i].Class}
	due := !f.late || f.reports[t.WorkerID(i)] != nil && t.Flowing()
	return t.Spec.Name == "job" && due && (fatal || t.Workers[i].Host.Name == f.badHost || f.badHost == "*")
}

func (f *simulation) count(t *state.Topology, r *control.Report, task *stats.Task, roots uint64, call float64) {
	fails := f.failingClass != "" && t.Workers[t.Placement[1]].Class == f.failingClass
	if fails && task.ID > 1 {
		return
	}
	if task.ID < len(r.Stats.Edges) {
		r.Stats.Edges[task.ID] += roots
	}
	if task.ID == 0 {
		r.Stats.Ledger.Emitted += roots
		r.Stats.Ledger.Complete += roots
		return
	}
	if task.Calls += roots; fails {
		task.Failed += roots
	}
	task.Busy += time.Duration(float64(roots) * call * (0.85 + 0.3*f.random.Float64()) * float64(time.Second))
}

// settled returns a simulation whose job has explored, and stays at the optimum.
func settled(t *testing.T) *simulation {
	f := newSimulation(t, "cpu", "gpu", "old")
	f.submit(pipeline("job", 3))
	f.run(20 * time.Second)
	require.Equal(t, []string{"cpu", "gpu", "old"}, f.classes())
	require.True(t, f.status().Settled)
	require.LessOrEqual(t, len(f.moves), 3)
	f.moves = nil
	return f
}

func TestATopologyExploresAndThenStaysPut(t *testing.T) {
	f := settled(t)
	f.run(5 * time.Minute)
	assert.Empty(t, f.moves)
	require.Len(t, f.status().Rates, 9)
	for _, rate := range f.status().Rates {
		assert.InEpsilon(t, f.rates[rate.Component][rate.Class], rate.PerSecond, 0.1)
	}
}

func TestWhenAClassSlowsDownTheWorkMovesOnce(t *testing.T) {
	for offset := range 4 {
		f := settled(t)
		f.run(time.Duration(offset) * 2750 * time.Millisecond)
		for _, rates := range f.rates {
			rates["cpu"] /= 3
		}
		f.run(2 * time.Minute)
		assert.Len(t, f.moves, 1, offset)
		assert.Equal(t, []string{"old", "gpu", "gpu"}, f.classes(), offset)
	}
}

func TestNothingMovesForAGainThatNobodyNeeds(t *testing.T) {
	f := settled(t)
	f.offered = 60
	for _, rates := range f.rates {
		rates["cpu"] /= 3
	}
	f.run(2 * time.Minute)
	assert.Empty(t, f.moves)
	require.NoError(t, f.change(control.Change{Action: control.ActRebalance}))
	f.run(time.Second)
	assert.Equal(t, []string{"old", "gpu", "gpu"}, f.classes(), "unless it is asked for")
}

func TestSupervisorsComeAndGo(t *testing.T) {
	f := settled(t)
	f.join("another", "new")
	f.run(time.Minute)
	assert.Equal(t, []string{"new", "gpu", "cpu"}, f.classes())

	delete(f.alive, "gpu")
	f.moves = nil
	f.run(2 * time.Second)
	assert.Equal(t, []string{"new", "old", "cpu"}, f.classes(), "the lost worker takes what is free")
	f.run(time.Minute)
	assert.Len(t, f.moves, 1)
	assert.Contains(t, []string{"cpu", "new"}, f.classes()[1])
}

func TestRatesOutliveTheLeaderAndTheTopology(t *testing.T) {
	f := settled(t)
	require.NoError(t, f.change(control.Change{Action: control.ActKill}))
	f.run(time.Second)
	f.now = f.now.Add(2 * time.Hour)
	f.run(time.Second)
	require.Nil(t, f.job())
	f.failOver()
	f.submit(pipeline("job_again", 3))
	f.run(time.Second)
	assert.Equal(t, []string{"cpu", "gpu", "old"}, f.classes())
	f.run(time.Minute)
	assert.Empty(t, f.moves)
}

func TestWhatNimbusDoesNotMoveByItself(t *testing.T) {
	for anchor, edit := range map[string]func(*control.Submission){
		"the spout source cannot resume": func(s *control.Submission) { s.Spec.Components[0].Source.Resumes = false },
		"the bolt store may hold memory": func(s *control.Submission) { s.Spec.Components[3].Needs.Movable = false },
		"with --moves never":             func(s *control.Submission) { s.Steering.Moves = control.MovesNever },
		"it has --placement round-robin": func(s *control.Submission) { s.Steering.Policy = scheduler.RoundRobin },
	} {
		f, sub := newSimulation(t, "cpu", "gpu", "old"), pipeline("job", 3)
		edit(&sub)
		f.submit(sub)
		f.run(time.Minute)
		assert.Empty(t, f.moves)
		assert.Contains(t, f.status().Anchor, anchor)
		assert.Len(t, f.status().Rates, 3, "it is measured all the same")

		if sub.Spec.WhyPinned() != "" {
			assert.ErrorContains(t, f.change(control.Change{Action: control.ActBenchmark}), anchor)
		}
		require.NoError(t, f.change(control.Change{Action: control.ActBenchmark, Force: true}))
		f.run(time.Minute)
		assert.Len(t, f.status().Rates, 9)
		assert.True(t, f.status().Settled)
	}
}

func TestABenchmarkTakesARoundForEachClassWhoeverLeads(t *testing.T) {
	f, sub := newSimulation(t, "cpu", "gpu", "old", "new"), pipeline("job", 4)
	sub.Steering.Benchmark = true
	f.submit(sub)
	for i := 0; !f.status().Settled; i++ {
		require.Less(t, i, 10)
		f.run(4 * time.Second)
		f.failOver()
	}
	assert.Equal(t, 4, f.status().Trial.Rounds)
	assert.Len(t, f.status().Rates, 12)
	assert.True(t, slices.ContainsFunc(f.status().Rates, func(r control.Rate) bool { return r.Source == "benchmark" }))
	assert.Equal(t, []string{"new", "gpu", "cpu"}, f.classes())
}

func TestATopologyGoesBackFromWhereItCannotStart(t *testing.T) {
	f := newSimulation(t, "cpu", "gpu", "old")
	f.fatal = scheduler.Combination{Component: "store", Class: "gpu"}
	f.submit(pipeline("job", 3))
	f.run(time.Minute)
	assert.Equal(t, control.Running, f.job().Stage.Public())
	assert.True(t, f.status().Settled)
	assert.Equal(t, 1, f.job().Restarts)
}

func TestAClassThatCrashesAComponentIsRemembered(t *testing.T) {
	for _, late := range []bool{false, true} {
		f := newSimulation(t, "cpu", "gpu", "old", "new")
		f.fatal, f.late = scheduler.Combination{Component: "store", Class: "gpu"}, late
		f.submit(pipeline("job", 3))
		f.run(2 * time.Minute)
		crashes := 1
		if late { // its replacement crashes too, while the workers that it is moved to open
			crashes = 2
		}
		require.Equal(t, crashes, f.job().Restarts, late)
		f.kill("job")
		f.run(time.Second)

		f.submit(pipeline("job_again", 3))
		f.join("another", "old")
		f.run(2 * time.Minute)
		assert.Zero(t, f.job().Restarts, late)

		f.fatal = scheduler.Combination{}
		require.NoError(t, f.change(control.Change{Action: control.ActBenchmark}))
		f.run(time.Minute)
		assert.False(t, slices.ContainsFunc(f.status().Rates, func(r control.Rate) bool { return r.Source == "failed" }), "a benchmark tries again")
	}
}

func TestATopologyLeavesAClassThatKeepsCrashingIt(t *testing.T) {
	f, sub := newSimulation(t, "cpu"), pipeline("job", 1)
	f.join("second", "cpu")
	sub.Spec.Workers, f.offered, f.late = 2, 20, true
	f.submit(sub)
	f.run(time.Minute)
	f.join("gpu", "gpu") // and is needed before it has been explored
	f.fatal = scheduler.Combination{Component: "model", Class: "gpu"}
	delete(f.alive, f.job().Workers[f.job().Placement[2]].Host.Name)
	f.run(time.Minute)
	restarts := f.job().Restarts
	f.run(time.Minute)
	assert.Equal(t, restarts, f.job().Restarts)
	assert.Equal(t, "cpu", f.classes()[1])
}

func TestATopologyDoesNotStayWhereItsCallsFail(t *testing.T) {
	f := newSimulation(t, "cpu", "gpu", "old")
	f.failingClass = "old"
	f.rates["store"]["old"], f.rates["model"]["old"] = 20, 20 // so that parse is the one that could go there
	f.rates["parse"]["cpu"], f.rates["parse"]["gpu"] = 400, 400
	f.submit(pipeline("job", 3))
	f.run(time.Second)
	require.NotEqual(t, "old", f.classes()[0])
	f.run(2 * time.Minute)
	assert.True(t, f.status().Settled)
	assert.NotEqual(t, "old", f.classes()[0])
}

func TestABenchmarkEndsThoughItGivesNoRate(t *testing.T) {
	f, sub := newSimulation(t, "cpu"), pipeline("job", 1)
	f.failingClass, sub.Steering.Benchmark = "cpu", true
	f.submit(sub)
	f.run(time.Minute)
	assert.True(t, f.status().Settled)
	assert.Empty(t, f.status().Rates)
}

func TestFreeSlotsGoToAMovingTopologyAndThenToTheSmallest(t *testing.T) {
	wide, narrow := &state.Topology{Submission: pipeline("wide", 3)}, &state.Topology{Submission: pipeline("narrow", 1)}
	moving := &state.Topology{Submission: pipeline("moving", 3), Movement: state.Movement{Moving: true}}
	assert.Equal(t, []*state.Topology{moving, narrow, wide}, planner.InTurn(state.New(), []*state.Topology{wide, narrow, moving}))
}

func TestTheDrainOfAMoveIsNeverCutShort(t *testing.T) {
	f := newSimulation(t, "cpu", "gpu")
	f.stuck = true
	f.submit(pipeline("job", 2))
	f.run(10 * control.DrainTimeout)
	require.Equal(t, control.Draining, f.job().Stage.Public())
	require.NoError(t, f.change(control.Change{Action: control.ActKill}))
	f.run(2 * control.DrainTimeout)
	assert.Equal(t, state.CutShort, f.job().Stage, "unless it is killed")
}

func TestAFlappingSupervisorGetsNoWork(t *testing.T) {
	f := newSimulation(t, "cpu")
	for range state.FlappingLosses + 1 {
		f.join("shaky", "gpu")
	}
	assert.True(t, f.view.Cluster(f.state, f.now).Supervisors[1].Flapping)
	_, err := Admit(f.state, pipeline("job", 2), f.now)
	assert.ErrorContains(t, err, "shaky is flapping")
	f.submit(pipeline("job", 1))
	f.run(state.FlappingPeriod - time.Second)
	assert.Empty(t, f.moves)
	f.run(30 * time.Second)
	assert.Equal(t, "shaky", f.job().Workers[0].Host.Name, "once it has stayed")
}

func TestNeedsAreMetAcrossTopologies(t *testing.T) {
	f := newSimulation(t, "cpu", "gpu")
	h := f.alive["gpu"]
	h.Host.Boot, h.Slots, h.Tags = h.Host.Boot+1, 4, []string{"cuda"}
	f.alive["gpu"] = h
	f.run(time.Second)
	needingMemory := func(name string) control.Submission {
		sub := pipeline(name, 1)
		sub.Spec.Components[2].Needs = spec.Needs{Tags: []string{"cuda"}, Memory: 5 << 30}
		return sub
	}
	f.submit(needingMemory("job"))
	f.run(time.Second)
	assert.Equal(t, "gpu", f.classes()[1])
	_, err := Admit(f.state, needingMemory("second"), f.now)
	assert.ErrorContains(t, err, "model cannot be placed: no supervisor that suits it has 5 GiB of memory free")

	delete(f.alive, "gpu")
	f.run(5 * time.Second)
	assert.Contains(t, f.job().Waiting, "no supervisor has the tags it requires (cuda)")
}

var allClasses = []string{"cpu", "gpu", "old", "new"}

// disturb draws some failures, changes of rate and requests, and lets a little time pass before each.
func (f *simulation) disturb(t *rapid.T) {
	for step, event := range rapid.SliceOfN(rapid.IntRange(0, 6), 1, 6).Draw(t, "events") {
		f.run(time.Duration(rapid.IntRange(1, 16).Draw(t, "ticks")) * control.Period)
		switch class := rapid.SampledFrom(allClasses).Draw(t, "class"); event { // any request may be refused
		case 0:
			f.failOver()
		case 1:
			f.join(class, class)
		case 2:
			f.rates["model"][class] /= 2
		case 3:
			_ = f.change(control.Change{Action: control.ActBenchmark})
		case 4:
			_ = f.change(control.Change{Action: control.ActRebalance, Resize: control.Resize{Workers: 1 + step%3}})
		case 5:
			_ = f.change(control.Change{Action: control.ActPause})
		case 6:
			sub := pipeline(fmt.Sprint("job_", step), 3)
			sub.Replace = true
			_ = f.request(Admit(f.state, sub, f.now))
		}
	}
}

func TestMovesSettleAfterAnyDisturbance(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		f := newSimulation(t, allClasses...)
		f.submit(pipeline("job", 2))
		f.disturb(t)
		f.run(time.Second)
		require.NoError(t, f.change(control.Change{Action: control.ActResume}))
		f.run(45 * time.Second)
		require.Equal(t, control.Running, f.job().Stage.Public())
		require.True(t, f.status().Settled)
	})
}

func TestAMoveMustPay(t *testing.T) {
	at := func(perSecond float64) scheduler.Forecast { return scheduler.Forecast{PerSecond: perSecond} }
	assert.True(t, planner.Pays(at(100), at(120), 100, time.Second))
	assert.False(t, planner.Pays(at(100), at(105), 100, time.Second), "noise")
	assert.False(t, planner.Pays(at(100), at(120), 100, 20*time.Second), "a long gap")
	assert.False(t, planner.Pays(at(100), at(900), 30, time.Second), "nothing is held up")
	assert.True(t, planner.Pays(scheduler.Forecast{PerSecond: 100, Late: true}, at(90), 30, time.Second))
}
