package control

import (
	"context"
	"sync"
)

// Submitter is the program that waits for a submission.
type Submitter struct {
	// Receive takes the values of its outboxes, as in [Client.Receive].
	Receive func(outbox string, value []byte) error
	// Seen takes its statuses, as in [Client.Watch].
	Seen func(Status)
	// FinalStatsOnly says that it needs no figures until the end. Seen is then called at changes of state,
	// and only now and then between them.
	FinalStatsOnly bool
	// Drain is closed to drain it.
	Drain <-chan struct{}
}

// Follow submits s, and returns the status with which it ends. By then no function of the
// submitter is running. If ctx ends first, the submission is left as it is.
func (c Client) Follow(ctx context.Context, s Submission, by Submitter) (Status, error) {
	s.Wait = true
	if by.FinalStatsOnly {
		c.poll = 16 * Period
	}
	receiver, err := c.Receive(s.ID, by.Receive)
	if err != nil {
		return Status{}, err
	}
	defer receiver.Close()
	if _, err := c.Submit(ctx, s); err != nil {
		return Status{}, err
	}

	var draining sync.WaitGroup
	defer draining.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	draining.Go(func() {
		select {
		case <-ctx.Done():
		case <-by.Drain:
			if _, err := c.Drain(ctx, s.ID); err != nil {
				cancel(err)
			}
		}
	})
	status, err := c.Watch(ctx, s.ID, func(status Status) {
		receiver.Fence(&status)
		receiver.Settle(&status)
		by.Seen(status)
	})
	if err != nil {
		return status, err
	}
	receiver.Settle(&status)
	return status, receiver.Err()
}
