// Package scheduler decides where topologies run.
//
// [Schedule] turns a [Snapshot] of the cluster into a [Plan]. The package is pure: it starts no
// goroutine, reads no clock and does no I/O, so the same snapshot always gives the same plan.
package scheduler

import (
	"cmp"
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
	Name string `json:"name"`
	// Class names its kind of hardware. A component runs at one rate on all of a class.
	Class string   `json:"class,omitempty"`
	Tags  []string `json:"tags,omitempty"`
	// Free is how many of its slots no worker has, and Memory how many bytes no task has.
	Free   int   `json:"free"`
	Memory int64 `json:"memory,omitempty"`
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
	Workers []string `json:"workers"`
	// Tasks holds the worker of each task, in the order of [spec.Spec.Tasks].
	Tasks []int `json:"tasks"`
	// Obstacle is empty if the topology was placed. Otherwise it says why not, and what to do.
	Obstacle string `json:"obstacle,omitempty"`
}

// Schedule gives each topology the supervisors with the most free slots, and deals its tasks out
// over them in turn. It does not change s.
func Schedule(s Snapshot) Plan {
	supervisors := slices.Clone(s.Supervisors)
	plan := make(Plan, len(s.Requests))
	for i, r := range s.Requests {
		job := JobOf(r.Spec)
		job.Slots, job.Crowd = r.Slots, r.Crowd
		plan[i] = Place(supervisors, &job)
		for _, name := range plan[i].Workers {
			supervisors[slices.IndexFunc(supervisors, func(s Supervisor) bool { return s.Name == name })].Free -= r.Slots
		}
	}
	return plan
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
