// Package planfile reads the files of gale plan, which describe a cluster and a job for it.
package planfile

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale-stream/gale/forking"
	"github.com/gale-stream/gale/internal/base/bytesize"
	"github.com/gale-stream/gale/internal/base/yamlfile"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

const (
	maxSupervisors = 4096
	maxSlots       = 4096
	// Rates and tuples for each root are in this range, in which no load overflows.
	leastFigure, mostFigure = 1e-9, 1e12
)

type document struct {
	Supervisors []supervisor  `yaml:"supervisors"`
	Components  []component   `yaml:"components"`
	Workers     int           `yaml:"workers"`
	Deadline    time.Duration `yaml:"deadline"`
}

type supervisor struct {
	Name   string        `yaml:"name"`
	Class  string        `yaml:"class"`
	Slots  int           `yaml:"slots"`
	Tags   []string      `yaml:"tags"`
	Memory bytesize.Size `yaml:"memory"`
}

type component struct {
	Name        string             `yaml:"name"`
	Parallelism int                `yaml:"parallelism"`
	PerRoot     float64            `yaml:"tuples_per_root"`
	Rates       map[string]float64 `yaml:"rates"`
	Inputs      []string           `yaml:"inputs"`
	Tags        []string           `yaml:"tags"`
	Memory      bytesize.Size      `yaml:"memory"`
	Pin         []string           `yaml:"pin"`
}

// Scenario is what a file describes.
type Scenario struct {
	Supervisors []scheduler.Supervisor
	Job         scheduler.Job
	// Doubts are what is allowed, and may yet be a slip of the pen.
	Doubts []error
}

// Decode returns the scenario in a file, or the mistakes in it, each with its line.
func Decode(f *yamlfile.File) (*Scenario, error) {
	var doc document
	if err := f.Decode(&doc); err != nil {
		return nil, err
	}
	r := reader{supervisors: map[string]int{}, components: map[string]int{}, classes: map[string]bool{}}
	r.within(f.Key("supervisors"), "the number of supervisors", len(doc.Supervisors), maxSupervisors)
	r.within(f.Key("components"), "the number of components", len(doc.Components), spec.MaxComponents)
	if f.Key("workers").Present() {
		r.within(f.Key("workers"), "workers", doc.Workers, spec.MaxWorkers)
	}
	if doc.Deadline < 0 {
		r.mistakes.Add(f.Key("deadline"), "deadline is %v; give a positive time", doc.Deadline)
	}
	if r.mistakes != nil {
		return nil, r.mistakes.Err()
	}
	for i, s := range doc.Supervisors {
		r.addSupervisor(f.Key("supervisors").Index(i), s)
	}
	chain := !slices.ContainsFunc(doc.Components, func(c component) bool { return c.Inputs != nil })
	for i, c := range doc.Components {
		if chain && i > 0 {
			c.Inputs = []string{doc.Components[i-1].Name}
		}
		r.addComponent(f.Key("components").Index(i), c, doc.Deadline)
	}
	if r.mistakes == nil {
		r.within(f.Key("components"), "the number of tasks", r.Job.Tasks(), spec.MaxTasks)
	}
	if r.mistakes != nil {
		return nil, r.mistakes.Err()
	}
	r.Job.Workers = doc.Workers
	return &r.Scenario, nil
}

type reader struct {
	Scenario
	supervisors, components map[string]int
	classes                 map[string]bool
	mistakes                yamlfile.Mistakes
}

func (r *reader) within(at yamlfile.Value, what string, n, most int) {
	if n < 1 || n > most {
		r.mistakes.Add(at, "%s is %d; it must be from 1 to %d", what, n, most)
	}
}

func (r *reader) figure(at yamlfile.Value, what string, x float64) {
	if x < leastFigure || x > mostFigure {
		r.mistakes.Add(at, "%s is %g; it must be a positive number from %g to %g", what, x, leastFigure, mostFigure)
	}
}

// require reports whether an item has all the keys.
func (r *reader) require(item yamlfile.Value, kind string, keys ...string) bool {
	missing := slices.DeleteFunc(keys, func(key string) bool { return item.Key(key).Present() })
	if len(missing) > 0 {
		r.mistakes.Add(item, "this %s has no %s", kind, strings.Join(missing, " and no "))
	}
	return len(missing) == 0
}

func (r *reader) name(item yamlfile.Value, kind, name string, taken map[string]int) {
	if _, twice := taken[name]; twice {
		r.mistakes.Add(item.Key("name"), "two %ss have the name %.80q", kind, name)
	} else if strings.TrimSpace(name) == "" && item.Key("name").Present() {
		r.mistakes.Add(item.Key("name"), "this %s's name is empty", kind)
	}
	taken[name] = len(taken)
}

func (r *reader) addSupervisor(at yamlfile.Value, s supervisor) {
	if r.require(at, "supervisor", "name", "class", "slots") {
		r.name(at, "supervisor", s.Name, r.supervisors)
		r.within(at.Key("slots"), "slots", s.Slots, maxSlots)
	}
	r.classes[s.Class] = true
	r.Supervisors = append(r.Supervisors, scheduler.Supervisor{Name: s.Name, Class: s.Class, Tags: s.Tags, Free: s.Slots, Memory: int64(s.Memory)})
}

func (r *reader) addComponent(at yamlfile.Value, c component, deadline time.Duration) {
	if !at.Key("parallelism").Present() {
		c.Parallelism = 1
	}
	if !at.Key("tuples_per_root").Present() {
		c.PerRoot = 1
	}
	if r.require(at, "component", "name", "rates") && len(c.Rates) == 0 {
		r.mistakes.Add(at.Key("rates"), "rates is empty, so no class can run %.80s", c.Name)
	}
	r.within(at.Key("parallelism"), "parallelism", c.Parallelism, spec.MaxTasks)
	if c.PerRoot != 0 {
		r.figure(at.Key("tuples_per_root"), "tuples_per_root", c.PerRoot)
	}
	for _, class := range slices.Sorted(maps.Keys(c.Rates)) {
		if c.Rates[class] >= leastFigure && c.Rates[class] <= mostFigure && (r.classes[class] || len(r.Doubts) == yamlfile.MaxMistakes) {
			continue // finding a line takes time
		}
		rate := at.Key("rates").Key(class)
		r.figure(rate, "the rate on "+class, c.Rates[class])
		if r.Doubts = append(r.Doubts, rate.Errorf("no supervisor has the class %.80q", class)); len(r.mistakes) == yamlfile.MaxMistakes {
			return
		}
	}
	for i, pin := range c.Pin {
		if _, known := r.supervisors[pin]; !known {
			r.mistakes.Add(at.Key("pin").Index(i), "there is no supervisor %.80q", pin)
		}
	}
	r.connect(at, c)
	r.name(at, "component", c.Name, r.components)
	r.Job.Components = append(r.Job.Components, scheduler.Component{
		Name: c.Name, Parallelism: c.Parallelism, PerRoot: c.PerRoot, Rates: c.Rates, Deadline: deadline,
		Tags: c.Tags, Memory: int64(c.Memory), Pins: c.Pin,
	})
}

// connect adds the edges into the next component, which share its tuples equally.
func (r *reader) connect(at yamlfile.Value, c component) {
	job, to := &r.Job, len(r.Job.Components)
	job.Forks.Nodes = append(job.Forks.Nodes, forking.Node{Name: c.Name, Fork: forking.Concurrent})
	if len(c.Inputs) > spec.MaxInputs {
		r.within(at.Key("inputs"), "the number of inputs", len(c.Inputs), spec.MaxInputs)
	}
	for i, input := range c.Inputs {
		from, known := r.components[input]
		if !known && at.Key("inputs").Present() {
			r.mistakes.Add(at.Key("inputs").Index(i), "there is no component %.80q above this one", input)
		}
		job.Edges = append(job.Edges, scheduler.Edge{From: from, To: to, PerRoot: c.PerRoot / float64(len(c.Inputs))})
		job.Forks.Edges = append(job.Forks.Edges, forking.Edge{From: from, To: to})
	}
}
