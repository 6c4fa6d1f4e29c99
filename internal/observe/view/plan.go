package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Plan returns where a job's tasks would go and what they would do, beside its present plan unless that is nil.
func Plan(job *scheduler.Job, plan, present *advisor.Plan) string {
	type column = table.Column[scheduler.Component]
	summary := forecast(&plan.Forecast)
	if present != nil {
		summary = "Now:     " + forecast(&present.Forecast) + "Planned: " + summary + table.Counted(uint64(plan.Moves), "task") + " would move.\n"
	}
	return table.Format(job.Components,
		column{Title: "Component", Left: true, Cell: func(c scheduler.Component) string { return c.Name }},
		column{Title: "Tasks", Cell: func(c scheduler.Component) string { return strconv.Itoa(len(plan.Placement[c.Name])) }},
		column{Title: "Now on", Left: true, Cell: func(c scheduler.Component) string { return hosts(present, c.Name) }},
		column{Title: "Supervisors", Left: true, Cell: func(c scheduler.Component) string { return hosts(plan, c.Name) }},
	) + "\n" + summary
}

// hosts lists the supervisors of a component, each with its number of tasks if that is not one.
func hosts(plan *advisor.Plan, component string) string {
	if plan == nil {
		return ""
	}
	tasks := map[string]int{}
	for _, name := range plan.Placement[component] {
		tasks[name]++
	}
	names := slices.Sorted(maps.Keys(tasks))
	for i, name := range names {
		if tasks[name] > 1 {
			names[i] = fmt.Sprintf("%s (%d)", name, tasks[name])
		}
	}
	return strings.Join(names, ", ")
}

// forecast returns one line.
func forecast(f *scheduler.Forecast) string {
	if f.PerSecond == 0 {
		return "No component has a known cost, so the tasks are assigned round-robin.\n"
	}
	line := fmt.Sprintf("%s roots a second, limited by %s on %s", table.Figure(f.PerSecond), cmp.Or(f.Limit.Component, "the slots"), f.Limit.Supervisor)
	if f.Delay > 0 {
		line += "; a root that does not wait takes " + table.Duration(f.Delay)
	}
	if f.Late {
		line += ", which misses the deadline"
	}
	return table.Safe(line) + ".\n"
}
