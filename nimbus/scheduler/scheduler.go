// Package scheduler decides where topologies run.
//
// [Place] turns a snapshot of the supervisors and a [Job] into a [Placement], and [Predict] says what
// that will do. The package is pure: it starts no goroutine, reads no clock and does no I/O, so the
// same snapshot always gives the same plan.
//
// Placing by each component's measured rate on each class of hardware is the method of Rychlý, Škoda
// and Smrž. They minimise the summed loss against each component's best class. A pipeline runs at the
// pace of its bottleneck, so here that comes first.
package scheduler

import (
	"cmp"
	"slices"
)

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

// Placement says where a job runs, or why it cannot.
type Placement struct {
	// Workers holds the supervisor of each worker. They all differ, unless they are crowded.
	Workers []string `json:"workers"`
	// Tasks holds the worker of each task.
	Tasks []int `json:"tasks"`
	// Obstacle is empty if the job was placed. Otherwise it says why not, and what to do.
	Obstacle string `json:"obstacle,omitempty"`
}

// Place returns where a job's tasks run, or why they cannot. It changes neither argument.
//
// The work that it does is bounded. A small job gets the best plan that there is, and a large one
// the best that was found.
func Place(supervisors []Supervisor, job *Job) Placement {
	return place(supervisors, job, func(p *problem) []int {
		switch {
		case !job.Rated() || job.Policy == RoundRobin:
			return p.roundRobin()
		case job.Policy == Worst:
			return p.worst()
		}
		return p.fastest()
	})
}

// Pair is a component on a class of hardware.
type Pair struct {
	Component string `json:"component"`
	Class     string `json:"class"`
}

// Trial returns a placement that puts a task on as many of the wanted pairs as it can.
func Trial(supervisors []Supervisor, job *Job, wanted []Pair) Placement {
	return place(supervisors, job, func(p *problem) []int { return p.deal(wanted) })
}

func place(supervisors []Supervisor, job *Job, solve func(*problem) []int) Placement {
	seats, obstacle := seatsFor(supervisors, job)
	if obstacle == "" {
		obstacle = unmet(supervisors, seats, job)
	}
	if obstacle != "" {
		return Placement{Obstacle: obstacle}
	}
	p := newProblem(seats, job)
	at := solve(p)
	if at == nil {
		return Placement{Obstacle: conflict(seats, job)}
	}
	return p.placement(at)
}

// seat is room for one worker: a supervisor with only the slots and memory that the worker gets.
type seat = Supervisor

// seatsFor returns those that a job may choose from, the roomiest first.
func seatsFor(supervisors []Supervisor, job *Job) (seats []seat, obstacle string) {
	roomiest := slices.SortedFunc(slices.Values(supervisors), func(a, b Supervisor) int {
		return cmp.Or(cmp.Compare(b.Free, a.Free), cmp.Compare(a.Name, b.Name))
	})
	needed, taken := max(job.Workers, 1), map[string]int64{}
	// No supervisor gets a further worker while another could get as many.
	for round := 1; round == 1 || job.Colocate && job.Slots > 0 && len(seats) < needed; round++ {
		before := len(seats)
		for _, s := range roomiest {
			if s.Free >= round*max(job.Slots, 1) && (round == 1 || len(seats) < needed) {
				s.Free = cmp.Or(job.Slots, s.Free)
				seats = append(seats, s)
				taken[s.Name]++
			}
		}
		if len(seats) == before {
			break
		}
	}
	if len(seats) < needed {
		return nil, shortage(job, len(seats), len(supervisors))
	}
	for i := range seats {
		seats[i].Memory /= taken[seats[i].Name]
	}
	return seats, ""
}

// placement makes workers of the nodes that have tasks, and of the roomiest others if the job wants more.
func (p *problem) placement(at []int) Placement {
	used := make([]bool, len(p.nodes))
	spare := p.job.Workers
	for _, n := range at {
		if !used[n] {
			used[n], spare = true, spare-1
		}
	}
	var placement Placement
	worker := make([]int, len(p.nodes))
	for n := range p.nodes {
		if !used[n] && spare > 0 {
			used[n], spare = true, spare-1
		}
		if used[n] {
			worker[n] = len(placement.Workers)
			placement.Workers = append(placement.Workers, p.nodes[n].Name)
		}
	}
	for c := range p.job.Components {
		for _, n := range at[p.first[c]:][:p.job.Components[c].Parallelism] {
			placement.Tasks = append(placement.Tasks, worker[n])
		}
	}
	return placement
}

// Supervisors returns that of each task.
func (p *Placement) Supervisors() []string {
	names := make([]string, len(p.Tasks))
	for task, worker := range p.Tasks {
		names[task] = p.Workers[worker]
	}
	return names
}
