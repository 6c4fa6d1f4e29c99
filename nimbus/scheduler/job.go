package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/forking"
)

// Job is a topology as the scheduler sees it. Its tasks are numbered component by component.
type Job struct {
	Components []Component `json:"components"`
	Edges      []Edge      `json:"edges,omitempty"`
	// Forks gives the order of the calls, from which a root's delay is predicted. Node i is component i. If
	// it is empty, no delay is predicted, and deadlines are ignored.
	Forks forking.Graph `json:"forks,omitzero"`

	// Workers is how many workers to place. Zero means as many as make it faster.
	Workers int `json:"workers,omitempty"`
	// Slots is how many slots each worker takes. Zero means all that its supervisor has free.
	Slots int `json:"slots,omitempty"`
	// Colocate lets a supervisor have several workers, if there are too few supervisors for one each.
	Colocate bool   `json:"crowd,omitempty"`
	Policy   Policy `json:"policy,omitempty"`
	// Noisy says that the rates are measurements. A difference of up to 2% is then ignored, and a tenth of
	// each slot is left for the work between calls.
	Noisy bool `json:"noisy,omitempty"`
	// Current holds the supervisor that each task is on now, or is nil.
	Current []string `json:"current,omitempty"`
}

// Policy is a way to place tasks. The empty one is [Fastest].
type Policy string

// The policies. For a job without rates, all of them act as RoundRobin.
const (
	// Fastest keeps the deadlines if it can. It then seeks, in this order, the most roots a second, the
	// least loss against each component's best class, the least traffic between workers, the fewest
	// moves, and the most even spread of each component's tasks.
	Fastest Policy = "fastest"
	// RoundRobin deals the tasks out in turn.
	RoundRobin Policy = "round-robin"
	// Worst gives each worker as many tasks as RoundRobin does, and seeks the slowest such plan.
	Worst Policy = "worst"
)

// Validate checks that p is one of the policies.
func (p Policy) Validate() error {
	if !slices.Contains([]Policy{"", Fastest, RoundRobin, Worst}, p) {
		return fmt.Errorf("the placement %.40q is unknown; choose %s, %s or %s", p, Fastest, RoundRobin, Worst)
	}
	return nil
}

// Component is what is known of one spout or bolt.
type Component struct {
	Name        string `json:"name"`
	Parallelism int    `json:"parallelism"`
	// PerRoot is how many tuples it gets for each root.
	PerRoot float64 `json:"tuples_per_root,omitempty"`
	// Rates holds, by class, the number of calls that one slot makes in a second. A class that is missing,
	// or has 0, cannot run the component. A component with no rates runs anywhere and costs nothing.
	Rates map[string]float64 `json:"rates,omitempty"`
	// Fractions holds the fraction of its tuples that each task gets. Nil means that all get the same.
	Fractions []float64 `json:"fractions,omitempty"`
	// Waits is set for a bolt that waits on I/O and holds no slot. It is how many calls a task runs at once.
	Waits int `json:"waits,omitempty"`
	// Deadline is the time that a root has from this component on, or 0 for no deadline.
	Deadline time.Duration `json:"deadline_ns,omitempty"`

	// Tags lists the tags that a supervisor must have to run it.
	Tags []string `json:"tags,omitempty"`
	// Memory is what each task needs, in bytes.
	Memory int64 `json:"memory,omitempty"`
	// Pins names the supervisors over which its tasks are dealt in turn, or is empty.
	Pins []string `json:"pins,omitempty"`
	// Beside names an earlier component with the same parallelism. Task i of this component then runs beside
	// task i of that one. Such a component has no rates and no needs of its own.
	Beside string `json:"beside,omitempty"`
}

// Edge is the traffic between two components, given as indexes into [Job.Components].
type Edge struct {
	From    int     `json:"from"`
	To      int     `json:"to"`
	PerRoot float64 `json:"tuples_per_root"`
}

// Validate checks that the parts of a job fit together. [Place] and [Trial] give its error as their obstacle.
func (j *Job) Validate() error {
	parallelism := make(map[string]int, len(j.Components))
	for i := range j.Components {
		switch c := &j.Components[i]; {
		case c.Parallelism < 1:
			return fmt.Errorf("%s has a parallelism of %d; give it at least 1", c.Name, c.Parallelism)
		case c.Fractions != nil && len(c.Fractions) != c.Parallelism:
			return fmt.Errorf("%s has %d fractions for %d tasks; give one for each task, or nil", c.Name, len(c.Fractions), c.Parallelism)
		case c.Beside != "" && parallelism[c.Beside] != c.Parallelism:
			return fmt.Errorf("%s runs beside %q; name an earlier component with the same parallelism", c.Name, c.Beside)
		default:
			parallelism[c.Name] = c.Parallelism
		}
	}
	for _, e := range j.Edges {
		if min(e.From, e.To) < 0 || max(e.From, e.To) >= len(j.Components) {
			return fmt.Errorf("an edge leads from component %d to %d; use indexes below %d", e.From, e.To, len(j.Components))
		}
	}
	switch {
	case j.Workers < 0 || j.Slots < 0:
		return fmt.Errorf("the job asks for %d workers of %d slots; neither may be negative", j.Workers, j.Slots)
	case j.Current != nil && len(j.Current) != j.Tasks():
		return fmt.Errorf("the job's Current names %d supervisors for %d tasks; give one for each task, or nil", len(j.Current), j.Tasks())
	case len(j.Forks.Nodes) == 0:
	case len(j.Forks.Nodes) < len(j.Components):
		return fmt.Errorf("the job's Forks has %d nodes for %d components; give one for each component, or none", len(j.Forks.Nodes), len(j.Components))
	default:
		if _, err := j.Forks.Delays(); err != nil {
			return fmt.Errorf("the job's Forks is not a valid graph: %w", err)
		}
	}
	return j.Policy.Validate()
}

// Tasks returns the number of tasks in the job.
func (j *Job) Tasks() (n int) {
	for i := range j.Components {
		n += j.Components[i].Parallelism
	}
	return n
}

// Rated reports whether any component has both rates and tuples, so that placement affects throughput.
func (j *Job) Rated() bool {
	return slices.ContainsFunc(j.Components, func(c Component) bool { return c.PerRoot > 0 && len(c.Rates) > 0 })
}

// Fraction returns the fraction of the component's tuples that one of its tasks gets.
func (c *Component) Fraction(task int) float64 {
	if c.Fractions == nil {
		return 1 / float64(c.Parallelism)
	}
	return c.Fractions[task]
}

// Accepts reports whether s could run one of the component's tasks, if it ran no other task.
func (c *Component) Accepts(s *Supervisor) bool {
	return (len(c.Rates) == 0 || c.Rates[s.Class] > 0) && c.Memory <= s.Memory && hasAll(s.Tags, c.Tags) &&
		(len(c.Pins) == 0 || slices.Contains(c.Pins[:min(len(c.Pins), c.Parallelism)], s.Name))
}

func (c *Component) hasNeeds() bool { return len(c.Tags) > 0 || c.Memory > 0 || len(c.Pins) > 0 }

func hasAll(tags, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(tag string) bool { return !slices.Contains(tags, tag) })
}
