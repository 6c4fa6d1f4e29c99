package control

import "context"

// Application is the status of one application of a pool. Its figures are part of the pool's figures.
type Application struct {
	Name  string `json:"name"`
	State State  `json:"state"`
}

// PauseApplication is [Client.Pause] for one application of a pool. With paused unset, it resumes the
// application.
func (c Client) PauseApplication(ctx context.Context, pool, application string, paused bool) (Status, error) {
	change := Change{Action: ActResumeApplication, Application: application}
	if paused {
		change.Action = ActPauseApplication
	}
	return c.change(ctx, pool, change)
}
