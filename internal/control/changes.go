package control

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Drain tells a submission to stop, and returns once nimbus has that in its log. A submission that does not
// run is finished at once.
func (c Client) Drain(ctx context.Context, id ID) (Status, error) {
	answer, err := ask(ctx, c, ChangeSubject, Change{ID: NewID(), Target: id, Action: ActDrain})
	return answer.Status, err
}

// Withdraw takes back a submission, unless it has run or an older version has made way for it. If it is too
// late for that, [Status.Drained] is not set.
func (c Client) Withdraw(ctx context.Context, id ID) (Status, error) {
	answer, err := ask(ctx, c, ChangeSubject, Change{ID: NewID(), Target: id, Action: ActWithdraw})
	return answer.Status, err
}

// Kill drains a topology, and returns once it has ended. The drain may take the time within, or
// [DrainTimeout] if that is 0. What is unfinished by then is lost, and [Status.Cut] is set.
func (c Client) Kill(ctx context.Context, name string, within time.Duration) (Status, error) {
	status, err := c.change(ctx, name, Change{Action: ActKill, Within: within})
	if err != nil {
		return status, err
	}
	return c.await(ctx, status.ID, func(Status) bool { return false })
}

// Pause stops a topology's spouts from admitting roots.
func (c Client) Pause(ctx context.Context, name string) (Status, error) {
	return c.change(ctx, name, Change{Action: ActPause})
}

// Resume undoes [Client.Pause].
func (c Client) Resume(ctx context.Context, name string) (Status, error) {
	return c.change(ctx, name, Change{Action: ActResume})
}

// Rebalance hands a topology over to workers of another size and placement, and returns once those run. If
// they cannot start, it keeps its former size, and the error says why.
func (c Client) Rebalance(ctx context.Context, name string, to Resize) (Status, error) {
	status, err := c.change(ctx, name, Change{Action: ActRebalance, Resize: to})
	if err != nil {
		return status, err
	}
	asked := status
	status, err = c.await(ctx, status.ID, func(s Status) bool {
		return s.Revision >= asked.Revision && (s.Rebalance.ID != asked.Rebalance.ID || !s.Rebalance.Pending)
	})
	switch outcome := status.Rebalance; {
	case err != nil:
		return status, err
	case outcome.ID == asked.Rebalance.ID && outcome.Failure != nil:
		return status, fmt.Errorf("%s goes back to its former size: %w", name, outcome.Failure)
	case outcome.ID == asked.Rebalance.ID && outcome.Pending:
		return status, errors.New(name + " ended before it was rebalanced")
	}
	return status, nil
}

// Rollback replaces a topology by the version that it replaced, and returns as [Client.Ready] does.
// dropState is as in a [Submission].
func (c Client) Rollback(ctx context.Context, name string, dropState []string) (Status, error) {
	status, err := c.change(ctx, name, Change{Action: ActRollback, DropState: dropState})
	if err != nil {
		return status, err
	}
	return c.Ready(ctx, status.ID, nil)
}

func (c Client) change(ctx context.Context, name string, change Change) (Status, error) {
	current, err := c.Status(ctx, name)
	if err != nil {
		return Status{}, err
	}
	if c.Only != "" && c.Only != current.ID {
		return Status{}, fmt.Errorf("%s now names another run, version %d, so nothing was changed", name, current.Version)
	}
	change.ID, change.Target = NewID(), current.ID
	answer, err := ask(ctx, c, ChangeSubject, change)
	return answer.Status, err
}
