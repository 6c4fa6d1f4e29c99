package scheduler

import (
	"cmp"
	"fmt"
	"slices"
)

// Relocate returns a new supervisor for one worker of a valid job's placement, or else why there is none. It
// prefers the supervisor with the fewest of the job's other workers, then the quickest for the worker's
// tasks, and then the one with the most free slots.
func Relocate(supervisors []Supervisor, job *Job, p Placement, worker int) (name, obstacle string) {
	var own []Component // each with the one task that the worker has of it
	peers, memory, id := map[string]float64{}, map[int]int64{}, 0
	for _, c := range job.Components {
		for i := range c.Parallelism {
			memory[p.Tasks[id]] += c.Memory
			if p.Tasks[id] == worker {
				task := c
				task.PerRoot *= c.Fraction(i)
				if len(c.Pins) > 0 {
					task.Pins = c.Pins[i%len(c.Pins):][:1]
				}
				own = append(own, task)
			}
			id++
		}
	}
	taken := map[string]int64{}
	for w, peer := range p.Workers {
		if w != worker {
			peers[peer], taken[peer] = peers[peer]+1, taken[peer]+memory[w]
		}
	}
	obstacle = fmt.Sprintf("no other has room for it (slots: %d); add a supervisor, or stop a topology", job.Slots)
	var least []float64
	for _, s := range supervisors {
		if s.Free < job.Slots {
			continue
		}
		if s.Memory-taken[s.Name] < memory[worker] || slices.ContainsFunc(own, func(c Component) bool { return !c.Accepts(&s) }) {
			obstacle = "none that has room meets the tags, pins and memory of its tasks; add one that does"
			continue
		}
		rank := []float64{peers[s.Name], loadOn(s.Class, own), -float64(s.Free)}
		if name == "" || cmp.Or(slices.Compare(rank, least), cmp.Compare(s.Name, name)) < 0 {
			name, least = s.Name, rank
		}
	}
	if name != "" {
		return name, ""
	}
	return "", obstacle
}

func loadOn(class string, tasks []Component) (load float64) {
	for _, c := range tasks {
		if rate := c.Rates[class]; rate > 0 {
			load += c.PerRoot / rate / float64(max(c.Waits, 1))
		}
	}
	return load
}
