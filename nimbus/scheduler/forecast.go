package scheduler

import "time"

// Forecast is how a placement is predicted to perform, given the job's rates.
type Forecast struct {
	// PerSecond is the most roots that it finishes in a second, or 0 if nothing is known to limit it.
	PerSecond float64 `json:"roots_per_s"`
	Limit     Limit   `json:"limit,omitzero"`
	// Delay is how long a root takes if it waits in no queue. Late says that this breaks a deadline.
	Delay time.Duration `json:"delay_ns,omitempty"`
	Late  bool          `json:"late,omitempty"`
	// Moves counts the tasks that are not where [Job.Current] has them.
	Moves int `json:"moves,omitempty"`

	// Calls holds the seconds that a call takes, by task.
	Calls []float64 `json:"-"`
	// Tasks and Workers hold the fraction of the time for which each is busy, at one root a second.
	Tasks   []float64 `json:"-"`
	Workers []float64 `json:"-"`
}

// Limit is a bottleneck: one task, or else the slots of a worker.
type Limit struct {
	Supervisor string `json:"supervisor"`
	// Component and Task name the task. Component is empty if the worker's slots are the bottleneck.
	Component string `json:"component,omitempty"`
	Task      int    `json:"task,omitempty"`
}

// Predict returns the forecast for a placement. The job must be valid, and the placement must put all of its
// tasks on the given supervisors, as a placement from [Place] with no obstacle does.
//
// A task's load is the tuples that it gets for each root, divided by its rate on its class. A worker's load
// is the sum of its tasks' loads, divided by its slots. The throughput is 1 over the highest load.
func Predict(supervisors []Supervisor, job *Job, p Placement) Forecast {
	byName := map[string]*Supervisor{}
	for i := range supervisors {
		byName[supervisors[i].Name] = &supervisors[i]
	}
	f, peak := Forecast{Workers: make([]float64, len(p.Workers))}, 0.0
	slowest := make([]float64, len(job.Components))
	for i := range job.Components {
		c := &job.Components[i]
		for index := range c.Parallelism {
			task := len(f.Tasks)
			worker, call := p.Tasks[task], 0.0
			s := byName[p.Workers[worker]]
			if rate := c.Rates[s.Class]; rate > 0 && c.Fraction(index) > 0 {
				call = 1 / rate
			}
			load := c.PerRoot * c.Fraction(index) * call / float64(max(c.Waits, 1))
			if c.Waits == 0 {
				f.Workers[worker] += load
			}
			if load > peak {
				peak, f.Limit = load, Limit{s.Name, c.Name, index}
			}
			if job.Current != nil && job.Current[task] != s.Name {
				f.Moves++
			}
			f.Calls, f.Tasks, slowest[i] = append(f.Calls, call), append(f.Tasks, load), max(slowest[i], call)
		}
	}
	for worker, name := range p.Workers {
		slots := job.Slots
		if slots == 0 {
			slots = byName[name].Free
		}
		f.Workers[worker] /= float64(slots)
		if f.Workers[worker] > peak*(1+epsilon) {
			peak, f.Limit = f.Workers[worker], Limit{Supervisor: name}
		}
	}
	if peak > 0 {
		f.PerSecond = 1 / peak
	}
	f.Delay, f.Late = job.Delay(slowest)
	return f
}
