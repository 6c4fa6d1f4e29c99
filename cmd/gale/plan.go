package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/planfile"
	"github.com/gale-stream/gale/internal/table"
	"github.com/gale-stream/gale/internal/view"
	"github.com/gale-stream/gale/internal/yamlfile"
	"github.com/gale-stream/gale/nimbus/advisor"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// dryRun is what gale plan prints.
type dryRun struct {
	*advisor.Plan
	// Present is the plan that a running topology has now.
	Present *advisor.Plan `json:"present,omitempty"`

	job *scheduler.Job
}

func planCommand(*globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan FILE",
		Short: "Show where tasks would be placed, and change nothing",
		Long: `Show where tasks would be placed, and how many roots a second they would finish. Nothing is changed.

FILE is YAML that lists supervisors, and components with their rates. It needs no cluster.`,
		Example: "  gale plan examples/stories/plan.yaml --placement round-robin",
		Args:    cobra.ExactArgs(1),
	}
	policy, asJSON := policyFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := policy.Validate(); err != nil {
			return usageError{err}
		}
		run, err := planFile(args[0], *policy, cmd.ErrOrStderr())
		switch {
		case err != nil:
		case *asJSON:
			err = writeJSON(cmd.OutOrStdout(), run)
		default:
			_, err = io.WriteString(cmd.OutOrStdout(), run.text())
		}
		return err
	}
	return cmd
}

func policyFlag(cmd *cobra.Command) *scheduler.Policy {
	return (*scheduler.Policy)(cmd.Flags().String("placement", "", "place by this `POLICY`: fastest, round-robin or worst"))
}

func planFile(path string, policy scheduler.Policy, warnings io.Writer) (*dryRun, error) {
	f, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	s, err := planfile.Decode(f)
	if err != nil {
		return nil, err
	}
	for _, doubt := range s.Doubts {
		fmt.Fprintln(warnings, "gale: warning:", table.Safe(doubt.Error()))
	}
	s.Job.Policy = policy
	plan, err := advisor.NewPlan(s.Supervisors, &s.Job, scheduler.Place(s.Supervisors, &s.Job))
	return &dryRun{Plan: plan, job: &s.Job}, err
}

func (r *dryRun) text() string {
	type column = table.Column[scheduler.Component]
	summary := forecast(&r.Forecast)
	if r.Present != nil {
		summary = "Now:     " + forecast(&r.Present.Forecast) + "Planned: " + summary + table.Counted(uint64(r.Moves), "task") + " would move.\n"
	}
	return sections(table.Format(r.job.Components,
		column{Title: "Component", Left: true, Cell: func(c scheduler.Component) string { return c.Name }},
		column{Title: "Tasks", Cell: func(c scheduler.Component) string { return strconv.Itoa(c.Parallelism) }},
		column{Title: "Now on", Left: true, Cell: func(c scheduler.Component) string { return hosts(r.Present, c.Name) }},
		column{Title: "Supervisors", Left: true, Cell: func(c scheduler.Component) string { return hosts(r.Plan, c.Name) }},
	), summary)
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
		return "No component has a known cost, so the tasks are dealt out in turn.\n"
	}
	line := fmt.Sprintf("%s roots a second, limited by %s on %s", view.Rate(f.PerSecond), cmp.Or(f.Limit.Component, "the slots"), f.Limit.Supervisor)
	if f.Delay > 0 {
		line += "; a root that does not wait takes " + table.Duration(f.Delay)
	}
	if f.Late {
		line += ", which breaks the deadline"
	}
	return table.Safe(line) + ".\n"
}
