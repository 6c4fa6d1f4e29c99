// Package scheduler decides where topologies run.
//
// [Schedule] turns a [Snapshot] of the cluster into a [Plan]. The package is pure: it starts no
// goroutine, reads no clock and does no I/O, so the same snapshot always gives the same plan.
package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gale-stream/gale/topology/spec"
)

// Snapshot is what there is to place, and the room for it.
type Snapshot struct {
	Supervisors []Supervisor
	// Requests are served in order. One that does not fit holds up no other.
	Requests []Request
}

// Supervisor is room for workers. No two have the same name.
type Supervisor struct {
	Name string
	// Free is how many of its slots no worker has.
	Free int
}

// Request is a topology that is not placed yet.
type Request struct {
	// Spec must be valid.
	Spec *spec.Spec
	// Slots is how many each of its workers takes.
	Slots int
}

// Plan holds a placement for each request of a snapshot, in the same order.
type Plan []Placement

// Placement says where a topology runs, or why it cannot.
type Placement struct {
	// Workers holds the supervisor of each worker. They all differ.
	Workers []string
	// Tasks holds the worker of each task, in the order of [spec.Spec.Tasks].
	Tasks []int
	// Obstacle is empty if the topology was placed. Otherwise it says why not, and what to do.
	Obstacle string
}

// Schedule gives each topology the supervisors with the most free slots, and deals its tasks out
// over them in turn. It does not change s.
func Schedule(s Snapshot) Plan {
	supervisors := slices.Clone(s.Supervisors)
	plan := make(Plan, len(s.Requests))
	for i, r := range s.Requests {
		slices.SortFunc(supervisors, func(a, b Supervisor) int {
			return cmp.Or(cmp.Compare(b.Free, a.Free), cmp.Compare(a.Name, b.Name))
		})
		roomy := 0
		for roomy < len(supervisors) && supervisors[roomy].Free >= r.Slots {
			roomy++
		}
		if roomy < r.Spec.Workers {
			plan[i].Obstacle = obstacle(r, roomy, len(supervisors))
			continue
		}
		for w := range r.Spec.Workers {
			supervisors[w].Free -= r.Slots
			plan[i].Workers = append(plan[i].Workers, supervisors[w].Name)
		}
		plan[i].Tasks = roundRobin(r.Spec)
	}
	return plan
}

func obstacle(r Request, roomy, all int) string {
	if all < r.Spec.Workers {
		return fmt.Sprintf("too few supervisors: %d needed, one for each worker, and %d alive; start more, or ask for fewer workers",
			r.Spec.Workers, all)
	}
	return fmt.Sprintf("too few slots: each worker needs %d on a supervisor of its own, and there is room for %d of %d; "+
		"stop a topology, add a supervisor, or ask for fewer workers or slots", r.Slots, roomy, r.Spec.Workers)
}
