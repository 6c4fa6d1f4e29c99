package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/outcome"
)

// clusterStatus is what gale status prints.
type clusterStatus struct {
	Leader      string                     `json:"leader"`
	Supervisors []control.SupervisorStatus `json:"supervisors"`
	Down        []control.SupervisorStatus `json:"supervisors_down"`
	Topologies  []view.Topology            `json:"topologies"`
	Avoided     []control.Avoidance        `json:"avoided,omitempty"`
}

func statusCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [NAME]", Short: "Show the cluster, or one topology in detail", ValidArgsFunction: g.completeTopology,
		Args: optionalTopologyName,
	}
	all, asJSON, run := allFlag(cmd), jsonFlag(cmd), runFlag(cmd)
	after := cmd.Flags().Duration("transient", 0, "also show the queueing model's distribution of the roots in the system after this `time`")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if cmd.Flags().Changed("transient") && (*after <= 0 || len(names) == 0) {
			return exit.Usagef("--transient needs a positive time, and the name of a topology")
		}
		q, err := run.query(names)
		if err != nil {
			return err
		}
		return g.withSession(cmd.Context(), access.Monitor, func(c remote.Session) error {
			s, err := remote.Ask(cmd.Context(), c, func(ctx context.Context) (clusterStatus, error) {
				if len(names) == 0 {
					return askCluster(ctx, c, *all)
				}
				return askTopology(ctx, c, q)
			})
			if err == nil && *after > 0 {
				err = s.Topologies[0].LookAhead(*after)
			}
			switch out := cmd.OutOrStdout(); {
			case err != nil:
			case *asJSON:
				err = table.WriteJSON(out, s)
			case len(names) > 0:
				_, err = io.WriteString(out, details(&s.Topologies[0]))
			default:
				_, err = io.WriteString(out, s.overview())
			}
			return err
		})
	}
	return cmd
}

func newClusterStatus(c *control.Cluster, topologies ...control.Status) clusterStatus {
	s := clusterStatus{Leader: c.Leader, Supervisors: append([]control.SupervisorStatus{}, c.Supervisors...), Topologies: []view.Topology{}, Avoided: c.Avoided}
	s.Down = append([]control.SupervisorStatus{}, c.Down...)
	for i := range topologies {
		s.Topologies = append(s.Topologies, view.Of(&topologies[i]))
	}
	return s
}

func askCluster(ctx context.Context, c remote.Session, all bool) (clusterStatus, error) {
	cluster, err := c.Overview(ctx, all)
	return newClusterStatus(&cluster, cluster.Topologies...), err
}

func askTopology(ctx context.Context, c remote.Session, q control.Query) (clusterStatus, error) {
	cluster, err := c.List(ctx)
	if err != nil {
		return clusterStatus{}, err
	}
	status, err := c.Find(ctx, q)
	return newClusterStatus(&cluster, status), err
}

func (s *clusterStatus) overview() string {
	type row = control.SupervisorStatus
	avoided := func(name string) bool {
		return slices.ContainsFunc(s.Avoided, func(a control.Avoidance) bool { return a.Supervisor == name })
	}
	supervisors := table.Format(slices.Concat(s.Supervisors, s.Down),
		table.Column[row]{Title: "Supervisor", Left: true, Cell: func(s row) string { return s.Name }},
		table.Column[row]{Title: "Platform", Left: true, Cell: func(s row) string { return s.Platform }},
		table.Column[row]{Title: "Class", Left: true, Cell: func(s row) string { return s.Class }},
		table.Column[row]{Title: "Tags", Left: true, Cell: func(s row) string { return strings.Join(s.Tags, ",") }},
		table.Column[row]{Title: "Slots", Cell: func(s row) string { return strconv.Itoa(s.Slots) }},
		table.Column[row]{Title: "Free", Cell: func(s row) string { return strconv.Itoa(s.Free) }},
		table.Column[row]{Title: "State", Left: true, Cell: func(s row) string {
			switch {
			case !s.DownSince.IsZero():
				return "down for " + max(0, time.Since(s.DownSince)).Round(time.Second).String()
			case s.Leaving:
				return "leaving"
			case s.Flapping:
				return "flapping"
			case avoided(s.Name):
				return "avoided"
			}
			return ""
		}},
	)
	return sections(headlines(s.Topologies), "Leader: "+table.Safe(s.Leader)+"\n", cmp.Or(supervisors, "No supervisors\n"),
		view.Avoidances(s.Avoided), topologyTable(s.Topologies))
}

func details(t *view.Topology) string {
	type worker = table.Column[view.Worker]
	type component = table.Column[view.Component]
	return sections(t.Troubles.Text()+t.Health.Text(time.Now()), topologyTable([]view.Topology{*t}), ledger(t),
		view.SpoutTable(t.Spouts), view.ApplicationTable(t.Applications),
		table.Format(t.Workers,
			worker{Title: "Worker", Cell: func(w view.Worker) string { return strconv.Itoa(w.Index) }},
			worker{Title: "Supervisor", Left: true, Cell: func(w view.Worker) string { return w.Supervisor }},
			worker{Title: "PID", Cell: func(w view.Worker) string { return figure(w.PID) }},
			worker{Title: "State", Left: true, Cell: func(w view.Worker) string { return string(w.State) }},
			worker{Title: "Components", Left: true, Cell: func(w view.Worker) string { return strings.Join(w.Components, ", ") }},
		),
		table.Format(t.Components,
			component{Title: "Component", Left: true, Cell: func(c view.Component) string { return c.Name }},
			component{Title: "Tasks", Cell: func(c view.Component) string { return strconv.Itoa(c.Parallelism) }},
			component{Title: "Calls", Cell: func(c view.Component) string { return table.Count(c.Calls) }},
			component{Title: "Released", Cell: func(c view.Component) string { return count(c.Released) }},
			component{Title: "Withheld", Cell: func(c view.Component) string { return count(c.Withheld) }},
			component{Title: "Unwritten", Cell: func(c view.Component) string { return count(c.Unwritten) }},
		),
		view.Matrix(t.Placement.Rates), view.Steering(&t.Placement), view.Autoscaling(t.Autoscaling),
		view.Queueing(t.Queueing), t.Transient.Text(), errorTexts(t))
}

func ledger(t *view.Topology) string {
	type line struct {
		name  string
		roots uint64
	}
	var lines []line
	for o := outcome.Complete; o <= outcome.Lost; o++ {
		lines = append(lines, line{o.String(), t.Outcomes.Count(o)})
	}
	lines = append(lines, line{"in flight", t.Outcomes.InFlight()})
	text := table.Format(slices.DeleteFunc(lines, func(l line) bool { return l.roots == 0 }),
		table.Column[line]{Title: "Outcome", Left: true, Cell: func(l line) string { return l.name }},
		table.Column[line]{Title: "Roots", Cell: func(l line) string { return table.Count(l.roots) }},
	)
	if t.LevelNote != "" {
		text += t.LevelNote + "\n"
	}
	return text
}

// errorTexts returns the errors in full.
func errorTexts(t *view.Topology) (text string) {
	add := func(title, trouble string) {
		if trouble != "" {
			text += fmt.Sprintf("%s: %s\n", table.Safe(title), table.SafeLines(trouble, "  "))
		}
	}
	if !t.Halted { // which has been said in full
		add("Failure", t.Failure)
	}
	if t.Setback != t.Failure {
		add("Latest death of a worker", t.Setback)
	}
	for _, a := range t.Applications {
		add("Failure of "+a.Name, a.Failure)
	}
	for _, c := range t.Components {
		for _, e := range c.Errors {
			add("Error of "+c.Name, e)
		}
	}
	return text
}

// count is a cell that has nothing to show for a zero.
func count(n uint64) string {
	if n == 0 {
		return ""
	}
	return table.Count(n)
}

// sections puts an empty line between the texts that are not empty.
func sections(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(s string) bool { return s == "" }), "\n")
}
