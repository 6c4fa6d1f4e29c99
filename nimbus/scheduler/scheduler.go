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
	// Crowd lets a supervisor have several of its workers, if there are too few for one each.
	Crowd bool
}

// Plan holds a placement for each request of a snapshot, in the same order.
type Plan []Placement

// Placement says where a topology runs, or why it cannot.
type Placement struct {
	// Workers holds the supervisor of each worker. They all differ, unless they are crowded.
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
		seats := seats(supervisors, r)
		if len(seats) < r.Spec.Workers {
			plan[i].Obstacle = obstacle(r, len(seats), len(supervisors))
			continue
		}
		for _, w := range seats {
			supervisors[w].Free -= r.Slots
			plan[i].Workers = append(plan[i].Workers, supervisors[w].Name)
		}
		plan[i].Tasks = roundRobin(r.Spec)
	}
	return plan
}

// seats returns, for as many of r's workers as fit, an index into supervisors, which has the
// roomiest first. None gets a further worker while another could get as many.
func seats(supervisors []Supervisor, r Request) (seats []int) {
	for round := 1; len(seats) < r.Spec.Workers && (round == 1 || r.Crowd); round++ {
		before := len(seats)
		for i := 0; i < len(supervisors) && supervisors[i].Free >= round*r.Slots && len(seats) < r.Spec.Workers; i++ {
			seats = append(seats, i)
		}
		if len(seats) == before {
			break
		}
	}
	return seats
}

// Refuge returns a supervisor for a worker that has lost its own, or "" if none has the slots. It
// prefers one with the fewest of the topology's other workers, which are on peers.
func Refuge(supervisors []Supervisor, slots int, peers []string) string {
	crowd := map[string]int{}
	for _, name := range peers {
		crowd[name]++
	}
	var best Supervisor
	for _, s := range supervisors {
		if s.Free < slots {
			continue
		}
		if best.Name == "" || cmp.Or(cmp.Compare(crowd[s.Name], crowd[best.Name]), cmp.Compare(best.Free, s.Free), cmp.Compare(s.Name, best.Name)) < 0 {
			best = s
		}
	}
	return best.Name
}

func obstacle(r Request, roomy, all int) string {
	if r.Crowd {
		return fmt.Sprintf("too few slots: each worker needs %d, and there is room for %d of %d; "+
			"add a supervisor, stop a topology, or rebalance to fewer workers", r.Slots, roomy, r.Spec.Workers)
	}
	if all < r.Spec.Workers {
		return fmt.Sprintf("too few supervisors: %d needed, one for each worker, and %d alive; start more, or ask for fewer workers",
			r.Spec.Workers, all)
	}
	return fmt.Sprintf("too few slots: each worker needs %d on a supervisor of its own, and there is room for %d of %d; "+
		"stop a topology, add a supervisor, or ask for fewer workers or slots", r.Slots, roomy, r.Spec.Workers)
}
