package advisor

import (
	"cmp"
	"slices"

	"github.com/gale-stream/gale/nimbus/scheduler"
)

const (
	// A task of a keyed component is hot if it gets more than hot times an even fraction of the tuples. Any task
	// is idle if it gets less than idle times that.
	hot, idle = 1.5, 0.05
	// Skew is judged only once each task has had this many calls on average.
	leastCalls = 20
	// If more than the fraction fewShed of the roots is shed while nothing is halfBusy, calls are not the cause.
	fewShed, halfBusy = 0.01, 0.5
)

// Advice is what a survey shows.
type Advice struct {
	// PerSecond is how many roots the topology admits a second, and Shed how many it sheds.
	PerSecond float64 `json:"roots_per_s"`
	Shed      float64 `json:"shed_per_s"`
	// Bottleneck is nil if no bolt has been called lately.
	Bottleneck *Bottleneck `json:"bottleneck"`
	HotTasks   []Task      `json:"hot_tasks"`
	HotKeys    []Key       `json:"hot_keys"`
	IdleTasks  []Task      `json:"idle_tasks"`
	// Proposal is nil if there are no rates, no limits, or no roots to plan for.
	Proposal *Proposal `json:"proposal"`
}

// Bottleneck is the busiest task, or the busiest worker if its slots are busier still.
type Bottleneck struct {
	Supervisor string `json:"supervisor"`
	// Component is the task's component, or the component that takes most of the worker's slots.
	Component string `json:"component"`
	Slots     bool   `json:"slots"`
	// Busy is the fraction of the time for which it works.
	Busy float64 `json:"busy"`
}

// Task is one task, with the fraction of its component's tuples that it gets.
type Task struct {
	Component  string  `json:"component"`
	Index      int     `json:"task"`
	Supervisor string  `json:"supervisor"`
	Share      float64 `json:"share"`
}

// Advise reads a survey. It proposes a size for the given roots a second, or with 0 for as many as
// are offered now.
func Advise(s *Survey, rate float64) Advice {
	a := Advice{PerSecond: s.Usage.Admitted, Shed: s.Usage.Shed, HotTasks: []Task{}, HotKeys: []Key{}, IdleTasks: []Task{}}
	if s.Usage.Span > 0 {
		a.Bottleneck = s.bottleneck()
		a.findSkew(s)
	}
	rate = cmp.Or(rate, max(s.Usage.Admitted+s.Usage.Shed, s.Usage.Load.Offered))
	if rate > 0 && s.Job.Rated() && len(s.Limits.Tasks) == len(s.Job.Components) {
		a.Proposal = s.propose(rate)
		if rate > a.PerSecond && a.Unexplained() {
			a.Proposal.Shortfall, a.Proposal.Tail = "it sheds roots already, and its bolts' calls are not the cause", 0
		}
	}
	return a
}

// Unexplained reports whether roots are shed though the bolts have time to spare. The limit is then one
// that the rates do not show.
func (a *Advice) Unexplained() bool {
	return a.Shed > fewShed*(a.PerSecond+a.Shed) && (a.Bottleneck == nil || a.Bottleneck.Busy < halfBusy)
}

func (s *Survey) bottleneck() *Bottleneck {
	var worst Bottleneck
	workers, heaviest := make([]Bottleneck, len(s.Placement.Workers)), make([]float64, len(s.Placement.Workers))
	id := 0
	for _, c := range s.Job.Components {
		for range c.Parallelism {
			w, busy := s.Placement.Tasks[id], s.Usage.Tasks[id].Busy/float64(max(c.Waits, 1))
			if id++; busy > worst.Busy {
				worst = Bottleneck{Supervisor: s.Placement.Workers[w], Component: c.Name, Busy: busy}
			}
			if c.Waits > 0 {
				continue
			}
			if workers[w].Busy += busy / float64(s.Job.Slots); busy > heaviest[w] {
				heaviest[w], workers[w].Component = busy, c.Name
			}
		}
	}
	for w, worker := range workers {
		if worker.Busy > worst.Busy {
			worst = Bottleneck{Supervisor: s.Placement.Workers[w], Component: worker.Component, Slots: true, Busy: worker.Busy}
		}
	}
	if worst.Busy == 0 {
		return nil
	}
	worst.Busy = min(worst.Busy, 1)
	return &worst
}

// Hot reports whether a task is hot that has had some of all the calls of a keyed component with so many tasks.
func Hot(calls, all float64, tasks int) bool {
	even := all / float64(max(tasks, 1))
	return even >= leastCalls && calls > hot*even
}

func (a *Advice) findSkew(s *Survey) {
	supervisors, usage := s.Placement.Supervisors(), s.Usage.Tasks
	for i, c := range s.Job.Components {
		total, even := 0.0, 1/float64(c.Parallelism)
		for _, t := range usage[:c.Parallelism] {
			total += t.PerSecond
		}
		calls := total * s.Usage.Span.Seconds()
		for index := 0; index < c.Parallelism && calls*even >= leastCalls; index++ {
			switch t := (Task{c.Name, index, supervisors[index], usage[index].PerSecond / total}); {
			case Hot(t.Share*calls, calls, c.Parallelism) && s.Splits[i] == Keyed:
				a.HotTasks = append(a.HotTasks, t)
			case t.Share < idle*even:
				a.IdleTasks = append(a.IdleTasks, t)
			}
		}
		supervisors, usage = supervisors[c.Parallelism:], usage[c.Parallelism:]
	}
	for _, key := range s.Usage.Keys {
		// A key is hot if it is half the work of a task, or of one of the two that there could be.
		if c := s.component(key.Component); c != nil && key.Share >= 0.5/float64(max(c.Parallelism, 2)) {
			a.HotKeys = append(a.HotKeys, key)
		}
	}
}

func (s *Survey) component(name string) *scheduler.Component {
	if i := slices.IndexFunc(s.Job.Components, func(c scheduler.Component) bool { return c.Name == name }); i >= 0 {
		return &s.Job.Components[i]
	}
	return nil
}
