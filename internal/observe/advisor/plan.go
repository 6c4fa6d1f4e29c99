package advisor

import (
	"errors"
	"slices"

	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Plan is a placement with its forecast. It refers to components and supervisors by name.
type Plan struct {
	scheduler.Forecast
	// Placement holds, by component, the supervisor of each task.
	Placement map[string][]string `json:"placement"`
}

// NewPlan describes a placement of a job, or returns its obstacle.
func NewPlan(supervisors []scheduler.Supervisor, job *scheduler.Job, p scheduler.Placement) (*Plan, error) {
	if p.Obstacle != "" {
		return nil, errors.New(p.Obstacle)
	}
	plan := &Plan{Forecast: scheduler.Predict(supervisors, job, p), Placement: map[string][]string{}}
	names := p.Supervisors()
	for _, c := range job.Components {
		plan.Placement[c.Name], names = slices.Clip(names[:c.Parallelism]), names[c.Parallelism:]
	}
	return plan, nil
}
