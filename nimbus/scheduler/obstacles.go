package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/base/bytesize"
)

// shortage says why there is room for too few of a job's workers.
func shortage(job *Job, roomy, all int) string {
	workers, slots := max(job.Workers, 1), max(job.Slots, 1)
	if job.Colocate {
		return fmt.Sprintf("too few slots: each worker needs %d, and there is room for %d of %d; "+
			"add a supervisor, stop a topology, or rebalance to fewer workers", slots, roomy, workers)
	}
	if all < workers {
		return fmt.Sprintf("too few supervisors: %d needed, one for each worker, and %d alive; start more, or ask for fewer workers",
			workers, all)
	}
	return fmt.Sprintf("too few slots: each worker needs %d on a supervisor of its own, and there is room for %d of %d; "+
		"stop a topology, add a supervisor, or ask for fewer workers or slots", slots, roomy, workers)
}

// unmetNeed names a component that no offer can take, whatever becomes of the other components.
func unmetNeed(supervisors []Supervisor, offers []offer, job *Job) string {
	for i := range job.Components {
		c := &job.Components[i]
		for _, pin := range slices.Compact(slices.Sorted(slices.Values(c.Pins[:min(len(c.Pins), c.Parallelism)]))) {
			others := func(s Supervisor) bool { return s.Name != pin }
			if why := whatIsMissing(c, slices.DeleteFunc(slices.Clone(supervisors), others), slices.DeleteFunc(slices.Clone(offers), others)); why != "" {
				return fmt.Sprintf("%s is pinned to %s, and no supervisor of that name %s", c.Name, pin, why)
			}
		}
		if why := whatIsMissing(c, supervisors, offers); why != "" {
			return fmt.Sprintf("%s cannot be placed: no supervisor %s", c.Name, why)
		}
	}
	return ""
}

// whatIsMissing ends a sentence that begins "no supervisor". It returns "" if one of the offers accepts c.
func whatIsMissing(c *Component, supervisors []Supervisor, offers []offer) string {
	if slices.ContainsFunc(offers, func(s offer) bool { return c.Accepts(&s) }) {
		return ""
	}
	left := slices.Clone(supervisors)
	none := func(suits func(Supervisor) bool) bool {
		left = slices.DeleteFunc(left, func(s Supervisor) bool { return !suits(s) })
		return len(left) == 0
	}
	switch {
	case len(left) == 0:
		return "takes work; start it, or change the pin"
	case none(func(s Supervisor) bool { return hasAll(s.Tags, c.Tags) }):
		return fmt.Sprintf("has the tags it requires (%s); add one that has them", strings.Join(c.Tags, ", "))
	case none(func(s Supervisor) bool { return len(c.Rates) == 0 || c.Rates[s.Class] > 0 }):
		return fmt.Sprintf("that suits it is of a class for which it has a rate (%s)", strings.Join(slices.Sorted(maps.Keys(c.Rates)), ", "))
	case none(func(s Supervisor) bool { return s.Memory >= c.Memory }):
		return fmt.Sprintf("that suits it has %v of memory free for a task", bytesize.Size(c.Memory))
	}
	return "that suits it has room for a worker; stop a topology, or add a supervisor"
}

// conflict says why components that can each be placed cannot all be placed together.
func conflict(offers []offer, job *Job) string {
	var needed, offered bytesize.Size
	var demanding []string
	for _, s := range offers {
		offered += bytesize.Size(s.Memory)
	}
	for i := range job.Components {
		c := &job.Components[i]
		needed += bytesize.Size(c.Memory) * bytesize.Size(c.Parallelism)
		if slices.ContainsFunc(offers, func(s offer) bool { return !c.Accepts(&s) }) || c.hasNeeds() {
			demanding = append(demanding, c.Name)
		}
	}
	if needed > offered {
		return fmt.Sprintf("too little memory: the tasks need %v in all, and %v is free; add a supervisor, or lower the parallelism", needed, offered)
	}
	within, remedy := "these supervisors", "add a supervisor"
	if job.Workers > 0 && job.Workers < len(offers) {
		within, remedy = fmt.Sprintf("so few workers (%d)", job.Workers), "ask for more workers"
	}
	return fmt.Sprintf("no way was found to meet the needs of %.200s all at once on %s; %s, or require less",
		strings.Join(demanding, ", "), within, remedy)
}
