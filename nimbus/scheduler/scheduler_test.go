package scheduler_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/nimbus/scheduler"
	"github.com/gale-stream/gale/topology/spec"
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

func TestRoomiestSupervisorsGoFirst(t *testing.T) {
	plan := scheduler.Schedule(scheduler.Snapshot{
		Supervisors: []scheduler.Supervisor{{Name: "c", Free: 2}, {Name: "b", Free: 2}, {Name: "a", Free: 1}, {Name: "d", Free: 3}},
		Requests: []scheduler.Request{
			{Spec: chain(2, 1, 3, 0, 1), Slots: 2},
			{Spec: chain(2, 1), Slots: 2},
			{Spec: chain(5, 1), Slots: 1},
			{Spec: chain(3, 2), Slots: 1},
		},
	})
	assert.Equal(t, scheduler.Plan{
		{Workers: []string{"d", "b"}, Tasks: []int{0, 0, 1, 0, 0, 1, 0, 1}},
		{Obstacle: "too few slots: each worker needs 2 on a supervisor of its own, and there is room for 1 of 2; " +
			"stop a topology, add a supervisor, or ask for fewer workers or slots"},
		{Obstacle: "too few supervisors: 5 needed, one for each worker, and 4 alive; start more, or ask for fewer workers"},
		{Workers: []string{"c", "a", "d"}, Tasks: []int{0, 1}},
	}, plan)
}

func TestWorkersAreCrowdedNoMoreThanNeeded(t *testing.T) {
	plan := scheduler.Schedule(scheduler.Snapshot{
		Supervisors: []scheduler.Supervisor{{Name: "a", Free: 9}, {Name: "b", Free: 4}, {Name: "c", Free: 1}},
		Requests:    []scheduler.Request{{Spec: chain(7, 1), Slots: 2, Crowd: true}, {Spec: chain(5, 1), Slots: 2, Crowd: true}},
	})
	assert.Contains(t, plan[0].Obstacle, "there is room for 6 of 7")
	assert.Equal(t, []string{"a", "b", "a", "b", "a"}, plan[1].Workers)
}

func TestRefuge(t *testing.T) {
	supervisors := []scheduler.Supervisor{{Name: "a", Free: 9}, {Name: "b", Free: 2}, {Name: "c", Free: 1}}
	assert.Equal(t, "a", scheduler.Refuge(supervisors, 2, nil))
	assert.Equal(t, "b", scheduler.Refuge(supervisors, 2, []string{"a"}))
	assert.Equal(t, "a", scheduler.Refuge(supervisors, 3, []string{"a"}))
	assert.Empty(t, scheduler.Refuge(supervisors, 10, nil))
}

func TestTasksSpreadEvenly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		workers := rapid.IntRange(1, 5).Draw(t, "workers")
		sizes := append([]int{rapid.IntRange(1, 7).Draw(t, "spout")}, rapid.SliceOfN(rapid.IntRange(0, 7), 0, 10).Draw(t, "rest")...)
		s := chain(workers, sizes...)
		snapshot := scheduler.Snapshot{Requests: []scheduler.Request{{Spec: s, Slots: 1}}}
		for w := range workers {
			snapshot.Supervisors = append(snapshot.Supervisors, scheduler.Supervisor{Name: fmt.Sprint(w), Free: 1})
		}
		tasks := scheduler.Schedule(snapshot)[0].Tasks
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
		var snapshot scheduler.Snapshot
		free := map[string]int{}
		for i, n := range rapid.SliceOfN(rapid.IntRange(0, 6), 0, 6).Draw(t, "free") {
			snapshot.Supervisors = append(snapshot.Supervisors, scheduler.Supervisor{Name: fmt.Sprint(i), Free: n})
			free[fmt.Sprint(i)] = n
		}
		for _, workers := range rapid.SliceOfN(rapid.IntRange(1, 4), 0, 8).Draw(t, "workers") {
			snapshot.Requests = append(snapshot.Requests, scheduler.Request{Spec: chain(workers, 2), Slots: rapid.IntRange(1, 3).Draw(t, "slots")})
		}
		given := slices.Clone(snapshot.Supervisors)
		plan := scheduler.Schedule(snapshot)
		require.Equal(t, given, snapshot.Supervisors)
		slices.Reverse(snapshot.Supervisors)
		require.Equal(t, plan, scheduler.Schedule(snapshot), "the order of supervisors does not matter")

		for i, p := range plan {
			r, roomy := snapshot.Requests[i], 0
			for _, n := range free {
				if n >= r.Slots {
					roomy++
				}
			}
			require.Equal(t, roomy < r.Spec.Workers, p.Obstacle != "")
			if p.Obstacle == "" {
				require.Len(t, slices.Compact(slices.Sorted(slices.Values(p.Workers))), r.Spec.Workers)
			}
			for _, name := range p.Workers {
				free[name] -= r.Slots
				require.GreaterOrEqual(t, free[name], 0)
			}
		}
	})
}
