package advisor

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/nimbus/scheduler"
)

// model predicts what a topology could do at any size, from what its calls cost now. It takes the work to
// be spread evenly over the workers, so it needs no placement.
type model struct {
	*Survey
	present Size
	// job has the survey's rates, scaled to the calls of the latest interval.
	job scheduler.Job
	// parts is indexed like the components.
	parts []part
	// slotWork is for how many seconds a root holds a slot, and allWork includes the calls that hold none.
	slotWork, allWork float64
	// room holds the slots that the topology could have on each supervisor, the most first.
	room []int
}

// part is what a component costs.
type part struct {
	// call is the seconds of one call, and work those of all calls for one root.
	call, work float64
	// calls is how many a task runs at once.
	calls     float64
	holdsSlot bool
	// pooled is set if a tuple goes to whichever task is free.
	pooled bool
	// The busiest of n tasks gets the hottest key, and spread/n of the tuples besides.
	hottest Key
	spread  float64
}

// share returns the fraction of the tuples that the busiest of so many tasks gets.
func (p *part) share(tasks int) float64 { return min(p.hottest.Share+p.spread/float64(tasks), 1) }

// capacity returns the roots a second that so many tasks can take. It is infinite if they cost nothing.
func (p *part) capacity(tasks int) float64 { return p.calls / (p.work * p.share(tasks)) }

// useful returns the most tasks that are of use. Beyond that, the hottest key is most of its task's work.
func (p *part) useful() int { return wholeNumber(4 * p.spread / p.hottest.Share) }

// tasksFor returns the fewest tasks that have a capacity, or else the most that are of use.
func (p *part) tasksFor(capacity float64) int {
	left := p.calls/(p.work*capacity) - p.hottest.Share
	if left <= 0 {
		return p.useful()
	}
	return min(wholeNumber(p.spread/left), p.useful())
}

// wholeNumber rounds up, to a number that is at least 1 and that no sum or product of two overflows.
func wholeNumber(x float64) int {
	if !(x > 1) {
		return 1
	}
	return int(min(math.Ceil(x-1e-9), 1<<20))
}

func newModel(s *Survey) *model {
	m := &model{Survey: s, present: Size{Workers: len(s.Placement.Workers), Slots: s.Job.Slots}, job: s.Job}
	m.job.Components, m.job.Policy = slices.Clone(s.Job.Components), scheduler.Fastest
	classOf := map[string]string{}
	for _, supervisor := range s.Supervisors {
		classOf[supervisor.Name], m.room = supervisor.Class, append(m.room, supervisor.Free)
	}
	m.room = mostFirst(m.room)
	classes, usage := s.Placement.Supervisors(), s.Usage.Tasks
	for task, supervisor := range classes {
		classes[task] = classOf[supervisor]
	}
	if len(usage) != len(classes) {
		usage = make([]TaskUsage, len(classes))
	}
	for i := range m.job.Components {
		c := &m.job.Components[i]
		p := part{calls: float64(max(c.Waits, 1)), holdsSlot: c.Waits == 0, pooled: s.Splits[i] == Even, spread: 1}
		p.call = calibrate(c, classes[:c.Parallelism], usage[:c.Parallelism], s.Usage.Span)
		p.work = p.call * c.PerRoot
		if s.Splits[i] == Keyed {
			p.hottest = s.hottest(c.Name)
		}
		if !p.pooled {
			p.spread = max(1-p.hottest.Share, (busiestShare(c, usage[:c.Parallelism], s.Usage.Span)-p.hottest.Share)*float64(c.Parallelism))
		}
		if m.allWork += p.work; p.holdsSlot {
			m.slotWork += p.work
		}
		m.parts, m.present.Parallelism = append(m.parts, p), append(m.present.Parallelism, c.Parallelism)
		classes, usage = classes[c.Parallelism:], usage[c.Parallelism:]
	}
	return m
}

func mostFirst(numbers []int) []int {
	sorted := slices.Sorted(slices.Values(numbers))
	slices.Reverse(sorted)
	return sorted
}

// calibrate returns the seconds that a component's calls take, given the class and usage of each of its tasks.
// If enough calls were measured, it scales the component's rates to agree with them.
func calibrate(c *scheduler.Component, classes []string, usage []TaskUsage, span time.Duration) float64 {
	var calls, busy, expected, mean float64
	for task, class := range classes {
		if rate := c.Rates[class]; rate > 0 {
			calls, busy = calls+usage[task].PerSecond, busy+usage[task].Busy
			expected, mean = expected+usage[task].PerSecond/rate, mean+1/rate/float64(len(classes))
		}
	}
	if calls*span.Seconds() < leastCalls || busy == 0 {
		return mean
	}
	c.Rates = maps.Clone(c.Rates)
	for class := range c.Rates {
		c.Rates[class] *= expected / busy
	}
	return busy / calls
}

// busiestShare returns the fraction of a component's tuples that its busiest task gets, less what chance explains.
func busiestShare(c *scheduler.Component, usage []TaskUsage, span time.Duration) float64 {
	var total, most float64
	for _, task := range usage {
		calls := task.PerSecond * span.Seconds()
		total, most = total+calls, max(most, calls)
	}
	switch {
	case total >= leastCalls:
		return (most - 2*math.Sqrt(most*(1-most/total))) / total
	case c.Fractions != nil:
		return slices.Max(c.Fractions)
	}
	return 0
}

func (s *Survey) hottest(component string) (hottest Key) {
	for _, key := range s.Usage.Keys {
		if key.Component == component && key.Share > hottest.Share {
			hottest = key
		}
	}
	return hottest
}

// capacity returns the most roots a second that a size finishes. It is infinite if roots cost nothing.
func (m *model) capacity(size Size) float64 {
	capacity := float64(size.Total()) / m.slotWork
	for i := range m.parts {
		capacity = min(capacity, m.parts[i].capacity(size.Parallelism[i]))
	}
	return capacity
}

// plan places the job at a size.
func (m *model) plan(size Size) (*Plan, error) {
	job := m.job
	job.Workers, job.Slots, job.Components = size.Workers, size.Slots, slices.Clone(job.Components)
	for i, n := range size.Parallelism {
		c, p := &job.Components[i], &m.parts[i]
		if n == c.Parallelism {
			continue
		}
		c.Parallelism, c.Fractions, job.Current = n, nil, nil
		if p.hottest.Share > 0 && n > 1 {
			c.Fractions = slices.Repeat([]float64{(1 - p.share(n)) / float64(n-1)}, n)
			c.Fractions[0] = p.share(n)
		}
	}
	return NewPlan(m.Supervisors, &job, scheduler.Place(m.Supervisors, &job))
}
