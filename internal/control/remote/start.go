package remote

import (
	"context"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/control"
)

// AwaitStart returns once a submission has started. Until then it calls seen, unless that is nil.
//
// If ctx ends first, the submission is withdrawn, and the error is a [*control.Failure] with ctx's cause
// and the workers' last output. One that has already taken over is kept, since nothing else would run:
// AwaitStart then calls tooLate, and waits on.
func (s Session) AwaitStart(ctx context.Context, id control.ID, seen func(control.Status), tooLate func()) (control.Status, error) {
	last, why := s.Ready(ctx, id, seen)
	if why == nil || ctx.Err() == nil {
		return last, why
	}
	if last.Waiting != "" {
		why = fmt.Errorf("%w\nit was waiting: %s", why, last.Waiting)
	}
	ctx = context.WithoutCancel(ctx)
	status, err := s.Withdraw(ctx, id)
	switch {
	case err != nil:
		return status, fmt.Errorf("%w\nit could not be withdrawn: %w", why, err)
	case status.Failure != nil:
		return status, status.Failure
	case !status.Drained || !status.Started.IsZero():
		tooLate()
		return s.Ready(ctx, id, nil)
	}
	text := why.Error() + s.Withdrawn(ctx, &status)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	output := s.Output(id)
	output.Locate(&last)
	return status, &control.Failure{Text: text, Output: output.tail(ctx)}
}

// Withdrawn returns a line, with a newline before it, which says that a submission has been withdrawn,
// and what has become of the version that it was to replace.
func (s Session) Withdrawn(ctx context.Context, status *control.Status) string {
	const text = "\nit has been withdrawn"
	if status.Replaces == "" {
		return text
	}
	switch old, err := s.Status(ctx, status.Name); {
	case err != nil || old.ID != status.Replaces || old.Drained || old.State.Ended():
		return text
	case old.State == control.Running || old.State == control.Paused:
		return fmt.Sprintf("%s, and version %d runs on", text, old.Version)
	default:
		return fmt.Sprintf("%s; version %d is %s, and will then start again", text, old.Version, old.State)
	}
}
