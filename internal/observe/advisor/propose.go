package advisor

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Proposal is a size and a placement for a rate.
type Proposal struct {
	// Rate is the roots a second that it is for.
	Rate float64 `json:"rate"`
	// Shortfall is empty if the proposal carries that rate within the deadline, with headroom. Otherwise the
	// proposal is the best that was found, and Shortfall says what limits it.
	Shortfall   string         `json:"shortfall,omitempty"`
	Workers     int            `json:"workers"`
	Parallelism map[string]int `json:"parallelism"`
	Plan
	// Tail is the predicted 99th percentile of the latency at that rate, or 0 if the proposal cannot carry the
	// rate.
	Tail time.Duration `json:"tail_ns,omitempty"`
	// Command makes the change. It is empty if none is needed, or none would help.
	Command string `json:"command,omitempty"`
}

// utilisations are tried in turn as the most that any task or worker may be busy, until queues are
// short enough for the deadline.
var utilisations = []float64{0.8, 0.6, 0.4, 0.2, 0.1}

// sizing is a job that grows.
type sizing struct {
	*Survey
	job  scheduler.Job
	plan *Plan
}

func (s *Survey) propose(rate float64) *Proposal {
	z := sizing{Survey: s, job: s.Job}
	z.plan, _ = NewPlan(s.Supervisors, &s.Job, s.Placement) // which has no obstacle
	present := z.plan
	shortfall := ""
	for _, utilisation := range utilisations {
		if z.plan.PerSecond < rate/utilisation || z.plan.Late {
			shortfall = z.grow(rate / utilisation)
		}
		if _, late := z.tail(rate); !late && z.plan.PerSecond >= rate/utilisations[0] {
			shortfall = ""
			break
		} else if shortfall != "" {
			break
		}
		shortfall = "even with short queues, the calls take too much of the deadline; speed them up, or lengthen the deadline"
	}
	if helps := shortfall == "" || z.plan.PerSecond > 1.05*present.PerSecond || present.Late && !z.plan.Late; !helps {
		z.job, z.plan = s.Job, present
	}
	p := &Proposal{Rate: rate, Shortfall: shortfall, Workers: z.job.Workers, Parallelism: map[string]int{}, Plan: *z.plan}
	p.Tail, _ = z.tail(rate)
	for _, c := range z.job.Components {
		p.Parallelism[c.Name] = c.Parallelism
	}
	if z.plan != present {
		p.Command = z.command()
	}
	return p
}

// grow adds tasks and workers until the job has a capacity, or says why it cannot.
func (z *sizing) grow(capacity float64) (shortfall string) {
	const mostSteps = 40
	job := z.job
	job.Components, job.Policy = slices.Clone(job.Components), scheduler.Fastest
	for range mostSteps {
		plan, err := NewPlan(z.Supervisors, &job, scheduler.Place(z.Supervisors, &job))
		if err != nil {
			return err.Error()
		}
		if plan.PerSecond > 1.02*z.plan.PerSecond || plan.PerSecond >= capacity || z.plan.Late && !plan.Late {
			z.job, z.plan = job, plan
			job.Components = slices.Clone(job.Components)
		}
		if plan.PerSecond >= capacity {
			return ""
		}
		if shortfall = z.enlarge(&job, plan, capacity); shortfall != "" {
			return shortfall
		}
	}
	return "no sufficient size was found"
}

// enlarge gives more tasks to each component that has one too busy, or else more workers to the job.
func (z *sizing) enlarge(job *scheduler.Job, plan *Plan, capacity float64) (shortfall string) {
	grown, loads := false, plan.Tasks
	for i := range job.Components {
		c := &job.Components[i]
		excess := slices.Max(loads[:c.Parallelism]) * capacity
		if loads = loads[c.Parallelism:]; excess <= 1 {
			continue
		}
		if why := z.indivisible(i, c, capacity); why != "" {
			if shortfall == "" || c.Name == plan.Limit.Component {
				shortfall = why
			}
			continue
		}
		resize(job, i, int(min(math.Ceil(float64(c.Parallelism)*min(excess, 2)), spec.MaxParallelism)), z.hottest(c.Name).Share)
		grown = true
	}
	if grown {
		return ""
	}
	roomy := slices.DeleteFunc(slices.Clone(z.Supervisors), func(s scheduler.Supervisor) bool { return s.Free < job.Slots })
	switch {
	case shortfall != "" && plan.Limit.Component != "":
		return shortfall
	case job.Workers >= len(roomy):
		return fmt.Sprintf("the slots of its workers are full, and no other supervisor has room for one; add supervisors, or submit it with more than --slots %d", job.Slots)
	}
	job.Workers = min(job.Workers+1+job.Workers/8, len(roomy))
	return ""
}

// indivisible says why more tasks would not help a component, if they would not.
func (z *sizing) indivisible(i int, c *scheduler.Component, capacity float64) string {
	best := 0.0
	for _, rate := range c.Rates {
		best = max(best, rate*float64(max(c.Waits, 1)))
	}
	switch key := z.hottest(c.Name); {
	case z.Splits[i] == Fixed:
		return fmt.Sprintf("%s is too slow, and its grouping does not spread its tuples over more tasks; make it quicker, or group its input by key", c.Name)
	case key.Share*c.PerRoot*capacity > best:
		return fmt.Sprintf("the key %s alone is too much for one task of %s; spread it with topology.PartialKey", key.Quoted(), c.Name)
	case c.Parallelism >= spec.MaxParallelism:
		return fmt.Sprintf("%s would need more than %d tasks", c.Name, spec.MaxParallelism)
	}
	return ""
}

func (s *Survey) hottest(component string) (hottest Key) {
	for _, key := range s.Usage.Keys {
		if key.Component == component && key.Share > hottest.Share {
			hottest = key
		}
	}
	return hottest
}

// resize changes a component's parallelism. One task gets the hottest key's fraction of the tuples, and the rest
// is spread over all tasks.
func resize(job *scheduler.Job, i, parallelism int, hotKey float64) {
	c := &job.Components[i]
	c.Parallelism, c.Fractions, job.Current = parallelism, nil, nil
	if hotKey > 0 {
		c.Fractions = slices.Repeat([]float64{(1 - hotKey) / float64(parallelism)}, parallelism)
		c.Fractions[0] += hotKey
	}
	for gate := range job.Components {
		if job.Components[gate].Beside == c.Name {
			resize(job, gate, parallelism, 0)
		}
	}
}

// tail returns the delay at a rate, if each call waits as long as 99% do in an M/M/1 queue. That
// errs on the safe side, since one root seldom meets every queue at its longest.
func (z *sizing) tail(rate float64) (delay time.Duration, late bool) {
	if z.plan.PerSecond <= rate {
		return 0, true
	}
	seconds, task := make([]float64, len(z.job.Components)), 0
	for i, c := range z.job.Components {
		for range c.Parallelism {
			busy, call := rate*z.plan.Tasks[task], z.plan.Calls[task]
			if c.Waits == 0 {
				busy = max(busy, rate*z.plan.Workers[z.plan.workers[task]])
			}
			wait := call / float64(max(c.Waits, 1)) * math.Log(max(100*busy, 1)) / (1 - busy)
			seconds[i], task = max(seconds[i], call+wait), task+1
		}
	}
	return z.job.Delay(seconds)
}

func (z *sizing) command() string {
	command := "gale rebalance " + z.Name
	if z.job.Workers != z.Job.Workers {
		command += fmt.Sprint(" --workers ", z.job.Workers)
	}
	var changes []string
	for i, c := range z.job.Components {
		if c.Parallelism != z.Job.Components[i].Parallelism && c.Beside == "" {
			changes = append(changes, fmt.Sprint(c.Name, "=", c.Parallelism))
		}
	}
	if changes != nil {
		command += " --parallelism " + strings.Join(changes, ",")
	}
	if z.Job.Policy != "" && z.Job.Policy != scheduler.Fastest {
		command += " --placement " + string(scheduler.Fastest)
	}
	return command
}
