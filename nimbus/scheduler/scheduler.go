// Package scheduler places the tasks of a topology on supervisors, by how fast each component runs on each
// class of hardware. It is the scheduler that nimbus and "gale plan" use, and it needs no cluster.
//
// Describe the topology as a [Job], and the machines as a list of [Supervisor] values. [Place] then returns a
// [Placement], and [Predict] gives its throughput, delay and bottleneck. [Relocate] finds room for one lost
// worker, and [Trial] places a job in order to measure rates that are missing.
//
// The package is pure: it starts no goroutine, reads no clock and does no I/O, so the same input always gives
// the same placement.
//
// Placing by each component's measured rate on each class of hardware is the method of Rychlý, Škoda
// and Smrž. They minimise the summed loss against each component's best class. A pipeline runs at the
// pace of its bottleneck, so here that comes first.
package scheduler

import (
	"cmp"
	"slices"
)

// Supervisor is a machine with room for workers. No two supervisors have the same name.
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
	// Workers holds the supervisor of each worker. They all differ, unless [Job.Colocate] is set.
	Workers []string `json:"workers"`
	// Tasks holds the worker of each task.
	Tasks []int `json:"tasks"`
	// Obstacle is empty if the job was placed. Otherwise it says why not, and what to do.
	Obstacle string `json:"obstacle,omitempty"`
}

// Place returns where a job's tasks run, or why they cannot. It changes neither argument, and the order of
// the supervisors does not matter.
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

// Combination is a component on a class of hardware.
type Combination struct {
	Component string `json:"component"`
	Class     string `json:"class"`
}

// Trial returns a placement for measuring rates: it puts a task on as many of the wanted combinations as it can.
func Trial(supervisors []Supervisor, job *Job, wanted []Combination) Placement {
	return place(supervisors, job, func(p *problem) []int { return p.spread(wanted) })
}

func place(supervisors []Supervisor, job *Job, solve func(*problem) []int) Placement {
	if err := job.Validate(); err != nil {
		return Placement{Obstacle: err.Error()}
	}
	offers, obstacle := offersFor(supervisors, job)
	if obstacle == "" {
		obstacle = unmetNeed(supervisors, offers, job)
	}
	if obstacle != "" {
		return Placement{Obstacle: obstacle}
	}
	p := newProblem(offers, job)
	at := solve(p)
	if at == nil {
		return Placement{Obstacle: conflict(offers, job)}
	}
	return p.placement(at)
}

// offer is room for one worker: a supervisor with only the slots and memory that the worker would get.
type offer = Supervisor

// offersFor returns the offers that a job may choose from, the roomiest first.
func offersFor(supervisors []Supervisor, job *Job) (offers []offer, obstacle string) {
	roomiest := slices.SortedFunc(slices.Values(supervisors), func(a, b Supervisor) int {
		return cmp.Or(cmp.Compare(b.Free, a.Free), cmp.Compare(a.Name, b.Name))
	})
	needed, taken := max(job.Workers, 1), map[string]int64{}
	// No supervisor gets a further worker while another could get as many.
	for round := 1; round == 1 || job.Colocate && job.Slots > 0 && len(offers) < needed; round++ {
		before := len(offers)
		for _, s := range roomiest {
			if s.Free >= round*max(job.Slots, 1) && (round == 1 || len(offers) < needed) {
				s.Free = cmp.Or(job.Slots, s.Free)
				offers = append(offers, s)
				taken[s.Name]++
			}
		}
		if len(offers) == before {
			break
		}
	}
	if len(offers) < needed {
		return nil, shortage(job, len(offers), len(supervisors))
	}
	for i := range offers {
		offers[i].Memory /= taken[offers[i].Name]
	}
	return offers, ""
}

// placement turns a solution into a placement. Each node that has tasks becomes a worker, and so do the
// roomiest other nodes if the job wants more workers.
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

// Supervisors returns the supervisor of each task.
func (p *Placement) Supervisors() []string {
	names := make([]string, len(p.Tasks))
	for task, worker := range p.Tasks {
		names[task] = p.Workers[worker]
	}
	return names
}
