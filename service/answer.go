package service

import (
	"context"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/outcome"
)

// Answer is how a request has ended. Its outcome and level are those that the ledger counts.
type Answer[Resp any] struct {
	// Value is the topology's answer, or the fallback's. It may share memory with the topology, so do not change it.
	Value   Resp
	Outcome outcome.Outcome
	// Level is a lower bound on how much of the work was done. It is 0 for a miss, also with a fallback.
	Level float64
	// Latency is how long [Port.Ask] took.
	Latency time.Duration
	// Component names the component that made the request miss, and Reason says how. Both are empty for a request
	// that was on time.
	Component, Reason string
	// Fallback is set if the request missed, and Value is the fallback's.
	Fallback bool

	cancelled bool
}

// answerOf returns an answer with no value.
func answerOf[Resp any](r call.Result) Answer[Resp] {
	return Answer[Resp]{Outcome: r.Outcome, Level: r.Level, Component: r.Component, Reason: r.Reason, cancelled: r.Cancelled}
}

// ErrUnavailable is wrapped by the error of a request that did not become a root, because no task of the port
// was taking requests. It is safe to send that request elsewhere.
var ErrUnavailable = errUnavailable

var errUnavailable = call.ErrUnavailable

// MissError is the error of a request that missed, and that no fallback answered.
type MissError struct {
	Outcome outcome.Outcome
	// Component names the component that made the request miss, and Reason says how.
	Component, Reason string

	cancelled bool
}

// Error shows the outcome, the component and the reason.
func (e *MissError) Error() string {
	return fmt.Sprintf("request %s at %s: %s", e.Outcome, e.Component, e.Reason)
}

// Unwrap returns [context.Canceled] if the caller gave up, [context.DeadlineExceeded] for any other request that
// expired, and otherwise nil.
func (e *MissError) Unwrap() error {
	switch {
	case e.cancelled:
		return context.Canceled
	case e.Outcome == outcome.Expired:
		return context.DeadlineExceeded
	}
	return nil
}
