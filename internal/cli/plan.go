package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/base/yamlfile"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/cli/planfile"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/observe/view"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// dryRun is what gale plan prints.
type dryRun struct {
	*advisor.Plan
	// Present is the plan that a running topology has now.
	Present *advisor.Plan `json:"present,omitempty"`

	job *scheduler.Job
}

func planCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan FILE|NAME",
		Short: "Show where tasks would be placed, and change nothing",
		Long: `Show where tasks would be placed, and how many roots a second they would finish. Nothing is changed.

FILE is YAML that lists supervisors, and components with their rates. It needs no cluster.
NAME is a running topology, which is planned by its measured rates over the supervisors as they are now.`,
		Example: "  gale plan examples/stories/plan.yaml --placement round-robin\n  gale plan stories",
		Args:    cobra.ExactArgs(1),
	}
	var policy scheduler.Policy
	policyFlag(cmd, &policy)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := policy.Validate(); err != nil {
			return exit.With(exit.Usage, err)
		}
		var run *dryRun
		if g.namesTopology(args[0]) {
			run, err = g.planLive(cmd.Context(), args[0], policy)
		} else {
			run, err = planFile(args[0], policy, cmd.ErrOrStderr())
		}
		switch {
		case err != nil:
		case *asJSON:
			err = table.WriteJSON(cmd.OutOrStdout(), run)
		default:
			_, err = io.WriteString(cmd.OutOrStdout(), view.Plan(run.job, run.Plan, run.Present))
		}
		return err
	}
	return cmd
}

func policyFlag(cmd *cobra.Command, policy *scheduler.Policy) {
	cmd.Flags().StringVar((*string)(policy), "placement", "", "place by this `POLICY`: fastest, round-robin or worst")
}

// namesTopology reports whether an argument is a name, and not a file's. A topology is often named as
// its program is, which may well lie in this folder.
func (g *globals) namesTopology(arg string) bool {
	info, err := os.Stat(arg)
	return spec.ValidName(arg) && (g.cluster != "" || err != nil || info.IsDir())
}

func (g *globals) planLive(ctx context.Context, name string, policy scheduler.Policy) (*dryRun, error) {
	_, s, err := g.survey(ctx, name)
	if err != nil {
		return nil, err
	}
	s.Job.Policy = cmp.Or(policy, s.Job.Policy)
	present, _ := advisor.NewPlan(s.Supervisors, &s.Job, s.Placement) // which has no obstacle
	plan, err := advisor.NewPlan(s.Supervisors, &s.Job, scheduler.Place(s.Supervisors, &s.Job))
	return &dryRun{Plan: plan, Present: present, job: &s.Job}, err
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
