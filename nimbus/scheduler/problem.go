package scheduler

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// What [Job.Noisy] allows for.
const (
	noise    = 0.02
	headroom = 0.1
)

var unlimited = math.Inf(1)

// problem is a job and its offers, indexed for searching. Each offer that may be of use is a node. A
// solution holds the node of each task.
//
// Loads are in seconds for each root. The highest load is a solution's peak: the inverse of its throughput.
type problem struct {
	job     *Job
	nodes   []node
	byClass [][]int // nodes
	// tasks leaves out the tasks that run beside others. first holds the first task of each component, or of
	// the component that it runs beside.
	tasks []task
	first []int
	parts []part // by component
	// workers is the most nodes that may have tasks.
	workers int
}

type node struct {
	*offer
	class int
	slots float64
	// twin is the last earlier node that is interchangeable with this one, or -1.
	twin int
}

type task struct {
	component int
	fraction  float64
	// tuples is how many it gets for each root.
	tuples       float64
	pin, current string
	// twin is set if it is interchangeable with the task before it.
	twin bool
}

// part is what the tasks of one component have in common.
type part struct {
	*Component
	// call and loss are by class. call is the seconds that a call takes. loss is the rate that is given up
	// against the best class, as a fraction of the sum of all tasks' best rates.
	call, loss []float64
	accepts    []bool // by node
	links      []link
}

// link is the fraction of the job's traffic that one component has with another.
type link struct {
	to     int
	weight float64
}

func newProblem(offers []offer, job *Job) *problem {
	p := &problem{job: job, workers: len(offers)}
	if job.Workers > 0 {
		p.workers = job.Workers
	}
	p.addTasks()
	p.addNodes(offers)
	p.addRates()
	p.addLinks()
	return p
}

func (p *problem) addTasks() {
	index, id := map[string]int{}, 0
	for c := range p.job.Components {
		component := &p.job.Components[c]
		index[component.Name] = c
		p.parts, p.first = append(p.parts, part{Component: component}), append(p.first, len(p.tasks))
		if component.Beside != "" {
			p.first[c] = p.first[index[component.Beside]]
		}
		for i := 0; i < component.Parallelism && component.Beside == ""; i++ {
			t := task{component: c, fraction: component.Fraction(i), tuples: component.PerRoot * component.Fraction(i)}
			if len(component.Pins) > 0 {
				t.pin = component.Pins[i%len(component.Pins)]
			}
			if p.job.Current != nil {
				t.current = p.job.Current[id+i]
			}
			t.twin = i > 0 && t.fraction == component.Fraction(i-1) && t.pin == ""
			p.tasks = append(p.tasks, t)
		}
		id += component.Parallelism
	}
}

// addNodes makes nodes of the offers. Of interchangeable offers it takes no more than the job has workers.
func (p *problem) addNodes(offers []offer) {
	named, required, memory := map[string]bool{}, map[string]bool{}, int64(0)
	for _, t := range p.tasks {
		named[t.pin], named[t.current] = true, true
		memory += p.parts[t.component].Memory
	}
	for _, part := range p.parts {
		for _, tag := range part.Tags {
			required[tag] = true
		}
	}
	classes, alike := map[string]int{}, map[string][]int{}
	for i := range offers {
		s := &offers[i]
		tags := slices.DeleteFunc(slices.Sorted(slices.Values(s.Tags)), func(tag string) bool { return !required[tag] })
		kind := fmt.Sprintf("%q %d %d %q", s.Class, s.Free, min(s.Memory, memory), tags)
		if named[s.Name] {
			kind += s.Name
		}
		if len(alike[kind]) >= p.workers {
			continue
		}
		if _, known := classes[s.Class]; !known {
			classes[s.Class], p.byClass = len(classes), append(p.byClass, nil)
		}
		n := node{offer: s, class: classes[s.Class], slots: float64(s.Free), twin: -1}
		if p.job.Noisy {
			n.slots *= 1 - headroom
		}
		if twins := alike[kind]; twins != nil {
			n.twin = twins[len(twins)-1]
		}
		alike[kind], p.byClass[n.class] = append(alike[kind], len(p.nodes)), append(p.byClass[n.class], len(p.nodes))
		p.nodes = append(p.nodes, n)
	}
}

func (p *problem) addRates() {
	best, total := make([]float64, len(p.parts)), 0.0
	for c := range p.parts {
		part := &p.parts[c]
		part.accepts, part.call = make([]bool, len(p.nodes)), make([]float64, len(p.byClass))
		for class, nodes := range p.byClass {
			part.call[class] = unlimited
			rate := part.Rates[p.nodes[nodes[0]].Class]
			for _, n := range nodes {
				part.accepts[n] = part.Accepts(p.nodes[n].offer)
				if !part.accepts[n] {
					continue
				}
				part.call[class], best[c] = 0, max(best[c], rate)
				if rate > 0 {
					part.call[class] = 1 / rate
				}
			}
		}
		total += best[c] * float64(part.Parallelism)
	}
	for c := range p.parts {
		part := &p.parts[c]
		part.loss = make([]float64, len(p.byClass))
		for class, call := range part.call {
			if lost := best[c] - 1/call; lost > best[c]*max(p.tolerance(), epsilon) {
				part.loss[class] = lost / total
			}
		}
	}
}

func (p *problem) addLinks() {
	total := 0.0
	for _, e := range p.job.Edges {
		total += e.PerRoot
	}
	for _, e := range p.job.Edges {
		if from, to := p.tasks[p.first[e.From]].component, p.tasks[p.first[e.To]].component; from != to && e.PerRoot > 0 {
			p.parts[from].links = append(p.parts[from].links, link{to, e.PerRoot / total})
			p.parts[to].links = append(p.parts[to].links, link{from, e.PerRoot / total})
		}
	}
}

func (p *problem) tolerance() float64 {
	if p.job.Noisy {
		return noise
	}
	return 0
}

// loads returns a task's own load on a class, and what it adds to the load of its node.
func (p *problem) loads(t, class int) (own, shared float64) {
	task := &p.tasks[t]
	return p.parts[task.component].loads(task.tuples, class)
}

func (p *part) loads(tuples float64, class int) (own, shared float64) {
	switch call := p.call[class]; {
	case call == unlimited:
		return unlimited, unlimited
	case p.Waits > 0:
		return tuples * call / float64(p.Waits), 0
	default:
		return tuples * call, tuples * call
	}
}

// slowest returns the seconds that each component's slowest task takes for a call. If at is nil,
// that is on its best class.
func (p *problem) slowest(at []int) []float64 {
	calls := make([]float64, len(p.parts))
	for t, task := range p.tasks {
		if c := task.component; at == nil {
			calls[c] = slices.Min(p.parts[c].call)
		} else if task.fraction > 0 {
			calls[c] = max(calls[c], p.parts[c].call[p.nodes[at[t]].class])
		}
	}
	return calls
}

// Delay returns how long a root of a valid job takes if each component holds it for so many seconds, and
// whether that breaks a deadline.
func (j *Job) Delay(seconds []float64) (delay time.Duration, late bool) {
	if len(j.Forks.Nodes) == 0 {
		return 0, false
	}
	forks := j.Forks.Clone()
	for c, s := range seconds {
		if !forks.Nodes[c].Passive && s > 0 {
			forks.Nodes[c].Length = time.Duration(min(s, 1e9) * float64(time.Second))
		}
	}
	delays, err := forks.Delays()
	if err != nil {
		panic("scheduler: a job's forks are invalid: " + err.Error())
	}
	for c := range j.Components {
		deadline := j.Components[c].Deadline
		delay, late = max(delay, delays.Of(c)), late || deadline > 0 && delays.Of(c) > deadline
	}
	return delay, late
}

func (p *problem) late(calls []float64) bool {
	if !slices.ContainsFunc(p.parts, func(part part) bool { return part.Deadline > 0 }) {
		return false
	}
	_, late := p.job.Delay(calls)
	return late
}
