package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/wait"
)

const (
	// Patience is how long one step is tried before the store counts as unavailable. It outlasts
	// the election that follows the loss of a node.
	Patience = 30 * time.Second
	// attempt bounds one try of a step, and pause is the time between two.
	attempt = 3 * time.Second
	pause   = 100 * time.Millisecond
)

var errMoved = errors.New("the connection to its NATS server was lost")

// try calls step once, for a limited time. If conn leaves its server, the step is cut short, since what it has
// sent there may never be answered.
func try(ctx context.Context, conn *nats.Conn, limit time.Duration, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	ctx, cut := context.WithCancelCause(ctx)
	moved := conn.StatusChanged(nats.RECONNECTING, nats.CONNECTED)
	defer conn.RemoveStatusListener(moved)
	go func() {
		<-moved // which is closed when the listener is removed
		cut(errMoved)
	}()
	err := step(ctx)
	if errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}

// retry repeats a step until it succeeds, fails permanently, or has taken [Patience].
func (s *Store) retry(ctx context.Context, step func(context.Context) error) error {
	for end := time.Now().Add(Patience); ; {
		switch err := try(ctx, s.conn, attempt, step); {
		case err == nil, errors.Is(err, ErrNotFound), errors.Is(err, nats.ErrConnectionClosed):
			return err
		case time.Now().After(end):
			return fmt.Errorf("the store of binaries, checkpoints and results has been unavailable for %v; it needs a majority of nodes up, with room on their disks: %w", Patience, err)
		}
		if !wait.For(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}
