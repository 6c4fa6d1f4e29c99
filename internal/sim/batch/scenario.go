// Package batch simulates the micro-batch model of Lin, Lee, Yu and Johnsen.
//
// Every interval, what has arrived becomes a batch, even if that is nothing. A batch is a workflow of
// jobs. A job whose predecessors have finished takes a free container, while fewer than
// concurrent_jobs are running; those of an earlier batch go first.
package batch

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/forking"
	"github.com/gale-stream/gale/internal/base/yamlfile"
	"github.com/gale-stream/gale/internal/sim"
)

// The limits of a scenario.
const (
	maxBatches = 10_000_000
	maxJobs    = 1024
	maxCount   = 1_000_000
	// maxSpan keeps the clock from overflowing. It is 20 years.
	maxSpan = 20 * 365 * 24 * time.Hour
)

// Scenario is a file of the kind batch.
type Scenario struct {
	Kind           string        `yaml:"kind"`
	Seed           uint64        `yaml:"seed"`
	Batches        int           `yaml:"batches"`
	Interval       time.Duration `yaml:"interval"`
	ConcurrentJobs int           `yaml:"concurrent_jobs"`
	Arrivals       sim.Arrivals  `yaml:"arrivals"`
	Nodes          Resources     `yaml:"nodes"`
	Containers     Containers    `yaml:"containers"`
	Jobs           []Job         `yaml:"jobs"`
}

// Resources is so many nodes or containers of one size.
type Resources struct {
	Count    int     `yaml:"count"`
	Cores    float64 `yaml:"cores"`
	MemoryMB float64 `yaml:"memory_mb"`
}

// Containers is what the application asks for. A job's cost is divided by their Speed.
type Containers struct {
	Resources
	Speed float64 `yaml:"speed"`
}

// Job is one step of each batch's workflow.
type Job struct {
	Name  string    `yaml:"name"`
	After []string  `yaml:"after"`
	Cost  sim.Times `yaml:"cost"`
	// EmptyCost is that for an empty batch. Without it, Cost holds for all.
	EmptyCost *sim.Times `yaml:"empty_cost"`
}

// Decode reads a scenario, which has yet to be checked.
func Decode(f *yamlfile.File) (*Scenario, error) {
	s := &Scenario{Seed: 1, Batches: 10_000, ConcurrentJobs: 1, Containers: Containers{Speed: 1}}
	return s, f.Decode(s)
}

// Check returns the mistakes of a scenario that was decoded from f, a file in the given folder.
func (s *Scenario) Check(f *yamlfile.File, folder string) error {
	c := new(sim.Checker)
	sim.Within(c, f, "batches", s.Batches, 1, maxBatches)
	sim.Within(c, f, "interval", s.Interval, time.Microsecond, sim.MaxTime)
	sim.Within(c, f, "concurrent_jobs", s.ConcurrentJobs, 1, maxCount)
	s.Arrivals.Check(c, f.Key("arrivals"), folder)
	s.Nodes.check(c, f.Key("nodes"))
	s.Containers.check(c, f.Key("containers"))
	sim.Within(c, f.Key("containers"), "speed", s.Containers.Speed, 0.001, 1e6)
	if c.Require(len(s.Jobs) > 0 && len(s.Jobs) <= maxJobs, f.Key("jobs"), "there are %d jobs; list from 1 to %d", len(s.Jobs), maxJobs) {
		s.checkJobs(c, f.Key("jobs"))
	}
	if err := c.Err(); err != nil {
		return err
	}
	c.Require(s.granted() > 0, f.Key("containers"), "a container of %v cores and %v MB fits on no node, which has %v cores and %v MB",
		s.Containers.Cores, s.Containers.MemoryMB, s.Nodes.Cores, s.Nodes.MemoryMB)
	steps := 1 + min(s.Arrivals.Expected(s.Interval, 1), s.Arrivals.Memory())
	for _, j := range s.Jobs {
		steps += 1 + float64(len(j.After))
	}
	c.Require(steps*float64(s.Batches) <= sim.MaxEvents, f.Key("batches"),
		"the run would take more than the limit of %d events; choose at most %.0f batches", sim.MaxEvents, sim.MaxEvents/steps-0.5)
	c.Require(s.Interval <= maxSpan/time.Duration(s.Batches), f.Key("batches"), "%w", errTooLong)
	return c.Err()
}

func (r *Resources) check(c *sim.Checker, at yamlfile.Value) {
	sim.Within(c, at, "count", r.Count, 1, maxCount)
	sim.Within(c, at, "cores", r.Cores, 0.001, 1e6)
	sim.Within(c, at, "memory_mb", r.MemoryMB, 1, 1e9)
}

func (s *Scenario) checkJobs(c *sim.Checker, jobs yamlfile.Value) {
	index := s.index()
	for i, j := range s.Jobs {
		at := jobs.Index(i)
		c.Require(j.Name != "", at, "the job has no name")
		c.Require(index[j.Name] == i, at.Key("name"), "two jobs are named %.40q", j.Name)
		c.Require(at.Key("cost").Present(), at, "the job %.40q has no cost", j.Name)
		j.Cost.Check(c, at.Key("cost"))
		if j.EmptyCost != nil {
			j.EmptyCost.Check(c, at.Key("empty_cost"))
		}
		for _, name := range j.After {
			_, known := index[name]
			c.Require(known, at.Key("after"), "%.40q is after %.40q, which is not a job", j.Name, name)
		}
	}
	if c.Err() == nil {
		_, err := s.workflow().Delays()
		c.Require(err == nil, jobs, "no batch could finish: %w", err)
	}
}

// index returns the first job of each name.
func (s *Scenario) index() map[string]int {
	index := map[string]int{}
	for i, j := range slices.Backward(s.Jobs) {
		index[j.Name] = i
	}
	return index
}

// workflow returns the jobs as a graph, with an edge to each from those that it comes after.
func (s *Scenario) workflow() (g forking.Graph) {
	index := s.index()
	for i, j := range s.Jobs {
		g.Nodes = append(g.Nodes, forking.Node{Name: j.Name, Fork: forking.Concurrent})
		for _, name := range j.After {
			g.Edges = append(g.Edges, forking.Edge{From: index[name], To: i})
		}
	}
	return g
}

// granted returns how many of the containers the nodes have room for.
func (s *Scenario) granted() int {
	const rounding = 1e-9 // three tenths of a core hold three of a tenth
	each := int(min(s.Nodes.Cores/s.Containers.Cores, s.Nodes.MemoryMB/s.Containers.MemoryMB, maxCount) + rounding)
	return min(s.Containers.Count, each*s.Nodes.Count)
}
