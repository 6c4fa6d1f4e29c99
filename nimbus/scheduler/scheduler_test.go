package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/spec"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// chain returns a spec with one component of each parallelism, or a gate for a 0.
func chain(workers int, parallelism ...int) *spec.Spec {
	s := &spec.Spec{Workers: workers}
	for i, n := range parallelism {
		c := spec.Component{Name: fmt.Sprint("c", i), Kind: spec.Spout, Parallelism: n}
		if i > 0 {
			before := s.Components[i-1]
			c.Kind, c.Inputs = spec.Bolt, []spec.Input{{From: before.Name, Grouping: spec.Shuffle}}
			if n == 0 {
				c.Kind, c.Parallelism, c.Inputs[0].Grouping = spec.Race, before.Parallelism, spec.Forward
			}
		}
		s.Components = append(s.Components, c)
	}
	return s
}

func job(s *spec.Spec, slots int) *scheduler.Job {
	j := s.Job()
	j.Slots = slots
	return &j
}

func TestRoomiestSupervisorsGoFirst(t *testing.T) {
	supervisors := []scheduler.Supervisor{{Name: "c", Free: 2}, {Name: "b", Free: 2}, {Name: "a", Free: 1}, {Name: "d", Free: 3}}
	assert.Equal(t, scheduler.Placement{Workers: []string{"d", "b"}, Tasks: []int{0, 0, 1, 0, 0, 1, 0, 1}},
		scheduler.Place(supervisors, job(chain(2, 1, 3, 0, 1), 2)))
	assert.Equal(t, "too few slots: each worker needs 3 on a supervisor of its own, and there is room for 1 of 2; "+
		"stop a topology, add a supervisor, or ask for fewer workers or slots", scheduler.Place(supervisors, job(chain(2, 1), 3)).Obstacle)
	assert.Equal(t, "too few supervisors: 5 needed, one for each worker, and 4 alive; start more, or ask for fewer workers",
		scheduler.Place(supervisors, job(chain(5, 1), 1)).Obstacle)
}

func TestWorkersAreCrowdedNoMoreThanNeeded(t *testing.T) {
	crowd := func(workers int) scheduler.Placement {
		j := job(chain(workers, 1), 2)
		j.Colocate = true
		return scheduler.Place([]scheduler.Supervisor{{Name: "a", Free: 9}, {Name: "b", Free: 4}, {Name: "c", Free: 1}}, j)
	}
	assert.Contains(t, crowd(7).Obstacle, "there is room for 6 of 7")
	assert.Equal(t, []string{"a", "b", "a", "b", "a"}, crowd(5).Workers)
}

func TestRelocate(t *testing.T) {
	supervisors := []scheduler.Supervisor{{Name: "a", Free: 9}, {Name: "b", Class: "quick", Free: 2, Tags: []string{"gpu"}}, {Name: "c", Free: 1}}
	refuge := func(j *scheduler.Job, peer string) string {
		name, obstacle := scheduler.Relocate(supervisors, j, scheduler.Placement{Workers: []string{"lost", peer}, Tasks: []int{0, 1}}, 0)
		return name + obstacle
	}
	j := job(chain(2, 2), 2)
	assert.Equal(t, "a", refuge(j, "z"))
	assert.Equal(t, "b", refuge(j, "a"))
	assert.Equal(t, "a", refuge(job(chain(2, 2), 3), "a"))
	assert.Contains(t, refuge(job(chain(2, 2), 10), "z"), "no other has room")

	j.Components[0].PerRoot, j.Components[0].Rates = 1, map[string]float64{"": 1, "quick": 2}
	assert.Equal(t, "b", refuge(j, "z"))
	j.Components[0].Tags = []string{"gpu"}
	assert.Equal(t, "b", refuge(j, "b"))
	j.Components[0].Pins = []string{"lost", "b"}
	assert.Contains(t, refuge(j, "b"), "none that has room meets")
}

func TestWhatCannotBePlacedSaysWhy(t *testing.T) {
	supervisors := []scheduler.Supervisor{
		{Name: "a", Class: "x", Free: 2, Tags: []string{"gpu"}, Memory: 4 << 30},
		{Name: "b", Class: "x", Free: 2, Tags: []string{"ssd"}, Memory: 1 << 30},
		{Name: "c", Class: "x", Tags: []string{"full"}},
	}
	for want, c := range map[string]scheduler.Component{
		"new cannot be placed: no supervisor has the tags it requires (gpu, ssd)": {Tags: []string{"gpu", "ssd"}},
		"no supervisor that suits it is of a class for which it has a rate (y)":   {Rates: map[string]float64{"y": 1}},
		"no supervisor that suits it has 5 GiB of memory free":                    {Memory: 5 << 30},
		"no supervisor that suits it has room for a worker":                       {Tags: []string{"full"}},
		"new is pinned to z, and no supervisor of that name takes work":           {Pins: []string{"a", "z"}},
		"the tasks need 6 GiB in all, and 5 GiB is free":                          {Memory: 3 << 30},
		"needs of c0, new all at once on so few workers (1)":                      {Tags: []string{"ssd"}},
	} {
		j := job(chain(1, 1), 1)
		c.Name, c.Parallelism, j.Components[0].Tags = "new", 2, []string{"gpu"}
		j.Components, j.Forks.Nodes = append(j.Components, c), nil
		assert.Contains(t, scheduler.Place(supervisors, j).Obstacle, want)
	}
}

// pipeline has two bolts that run alike everywhere, and two supervisors with room for both.
func pipeline() ([]scheduler.Supervisor, *scheduler.Job) {
	j := job(chain(2, 1, 1, 1), 4)
	for i := range j.Edges {
		j.Edges[i].PerRoot, j.Components[i+1].PerRoot, j.Components[i+1].Rates = 1, 1, map[string]float64{"": 100}
	}
	return []scheduler.Supervisor{{Name: "a", Free: 4}, {Name: "b", Free: 4}}, j
}

func TestOfEqualPlansTheLeastTrafficWinsAndThenTheFewestMoves(t *testing.T) {
	supervisors, j := pipeline()
	j.Current = []string{"b", "a", "b"}
	p := scheduler.Place(supervisors, j)
	assert.Equal(t, []string{"b", "b", "b"}, p.Supervisors())
	assert.Equal(t, 1, scheduler.Predict(supervisors, j, p).Moves)
}

func TestAPlanThatKeepsTheDeadlineBeatsAFasterOne(t *testing.T) {
	supervisors, j := pipeline()
	supervisors[1].Class, j.Slots = "slow", 1
	j.Components[1].Rates["slow"], j.Components[2].Rates["slow"] = 60, 60
	forecast := func(deadline time.Duration) scheduler.Forecast {
		j.Components[0].Deadline = deadline
		return scheduler.Predict(supervisors, j, scheduler.Place(supervisors, j))
	}
	for deadline, want := range map[time.Duration]float64{30 * time.Millisecond: 60, 22 * time.Millisecond: 50, time.Millisecond: 60} {
		assert.InDelta(t, want, forecast(deadline).PerSecond, 1e-6, deadline)
		assert.Equal(t, deadline == time.Millisecond, forecast(deadline).Late)
	}
}

func TestTrialsCoverEveryCombinationInFewRounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		classes := rapid.IntRange(1, 6).Draw(t, "classes")
		j := job(chain(rapid.IntRange(1, classes).Draw(t, "workers"), rapid.SliceOfN(rapid.IntRange(1, 4), 1, 8).Draw(t, "tasks")...), 1)
		var supervisors []scheduler.Supervisor
		var wanted []scheduler.Combination
		for class := range classes {
			supervisors = append(supervisors, scheduler.Supervisor{Name: fmt.Sprint(class), Class: fmt.Sprint(class), Free: 1})
			for _, c := range j.Components {
				wanted = append(wanted, scheduler.Combination{Component: c.Name, Class: fmt.Sprint(class)})
			}
		}
		for round := 0; len(wanted) > 0; round++ {
			require.LessOrEqual(t, round, classes+1)
			p := scheduler.Trial(supervisors, j, wanted)
			require.Len(t, p.Workers, j.Workers)
			at := p.Supervisors()
			for _, c := range j.Components {
				wanted = slices.DeleteFunc(wanted, func(p scheduler.Combination) bool {
					return p.Component == c.Name && slices.Contains(at[:c.Parallelism], p.Class)
				})
				at = at[c.Parallelism:]
			}
		}
	})
}

func TestTasksSpreadEvenly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		workers := rapid.IntRange(1, 5).Draw(t, "workers")
		sizes := append([]int{rapid.IntRange(1, 7).Draw(t, "spout")}, rapid.SliceOfN(rapid.IntRange(0, 7), 0, 10).Draw(t, "rest")...)
		s := chain(workers, sizes...)
		var supervisors []scheduler.Supervisor
		for w := range workers {
			supervisors = append(supervisors, scheduler.Supervisor{Name: fmt.Sprint(w), Free: 1})
		}
		tasks := scheduler.Place(supervisors, job(s, 1)).Tasks
		require.Len(t, tasks, len(s.Tasks()))

		even := func(what string, tasks []int) {
			load := make([]int, workers)
			for _, w := range tasks {
				load[w]++
			}
			require.LessOrEqual(t, slices.Max(load)-slices.Min(load), 1, "%s: %v", what, load)
		}
		var all, singles, before []int
		for _, c := range s.Components {
			own := tasks[:c.Parallelism]
			even(c.Name, own)
			if c.Kind.IsGate() {
				require.Equal(t, before, own)
			} else if all = append(all, own...); len(own) == 1 {
				singles = append(singles, own...)
			}
			before, tasks = own, tasks[c.Parallelism:]
		}
		even("all", all)
		even("single tasks", singles)
	})
}

func TestNoSlotIsGivenTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var supervisors []scheduler.Supervisor
		j := job(chain(rapid.IntRange(1, 4).Draw(t, "workers"), 1, 3), rapid.IntRange(1, 3).Draw(t, "slots"))
		if rapid.Bool().Draw(t, "rated") {
			j.Components[1].PerRoot, j.Components[1].Rates = 1, map[string]float64{"0": 10, "1": 30}
		}
		free, roomy := map[string]int{}, 0
		for i, n := range rapid.SliceOfN(rapid.IntRange(0, 6), 0, 6).Draw(t, "free") {
			supervisors = append(supervisors, scheduler.Supervisor{Name: fmt.Sprint(i), Class: fmt.Sprint(i % 2), Free: n})
			if free[fmt.Sprint(i)] = n; n >= j.Slots {
				roomy++
			}
		}
		given := slices.Clone(supervisors)
		p := scheduler.Place(supervisors, j)
		require.Equal(t, given, supervisors)
		slices.Reverse(supervisors)
		require.Equal(t, p, scheduler.Place(supervisors, j), "the order of supervisors does not matter")

		require.Equal(t, roomy < j.Workers, p.Obstacle != "")
		if p.Obstacle == "" {
			require.Len(t, slices.Compact(slices.Sorted(slices.Values(p.Workers))), j.Workers)
		}
		for _, name := range p.Workers {
			require.GreaterOrEqual(t, free[name], j.Slots)
		}
	})
}

func TestAnInvalidJobSaysWhatIsWrong(t *testing.T) {
	for want, spoil := range map[string]func(*scheduler.Job){
		`the placement "best" is unknown`:        func(j *scheduler.Job) { j.Policy = "best" },
		"asks for 2 workers of -1 slots":         func(j *scheduler.Job) { j.Slots = -1 },
		"c1 has a parallelism of 0":              func(j *scheduler.Job) { j.Components[1].Parallelism = 0 },
		"c1 has 2 fractions for 1 tasks":         func(j *scheduler.Job) { j.Components[1].Fractions = []float64{0.5, 0.5} },
		`c0 runs beside "c2"`:                    func(j *scheduler.Job) { j.Components[0].Beside = "c2" },
		"an edge leads from component 0 to 7":    func(j *scheduler.Job) { j.Edges[0].To = 7 },
		"Current names 1 supervisors for 3":      func(j *scheduler.Job) { j.Current = []string{"a"} },
		"Forks has 1 nodes for 3 components":     func(j *scheduler.Job) { j.Forks.Nodes = j.Forks.Nodes[:1] },
		"the job's Forks is not a valid graph: ": func(j *scheduler.Job) { j.Forks.Edges[0].To = 7 },
	} {
		supervisors, j := pipeline()
		require.NoError(t, j.Validate())
		spoil(j)
		assert.Contains(t, scheduler.Place(supervisors, j).Obstacle, want)
	}
}

// The model takes spouts to be free, but they are not. So two that share a worker while another has none waste a core.
func TestAComponentsTasksSpreadWhereThatCostsNothing(t *testing.T) {
	j := &scheduler.Job{
		Workers: 2, Slots: 1, Noisy: true,
		Components: []scheduler.Component{
			{Name: "events", Parallelism: 2},
			{Name: "split", Parallelism: 2, PerRoot: 1, Rates: map[string]float64{"": 5000}},
			{Name: "count", Parallelism: 2, PerRoot: 1, Rates: map[string]float64{"": 1000}},
			{Name: "sink", Parallelism: 2},
		},
		Edges: []scheduler.Edge{{From: 0, To: 1, PerRoot: 1}, {From: 1, To: 2, PerRoot: 1}, {From: 2, To: 3, PerRoot: 0.3}},
	}
	p := scheduler.Place([]scheduler.Supervisor{{Name: "a", Free: 1}, {Name: "b", Free: 1}}, j)
	require.Empty(t, p.Obstacle)
	for i, c := range j.Components {
		assert.ElementsMatch(t, []int{0, 1}, p.Tasks[2*i:][:2], c.Name)
	}
}
