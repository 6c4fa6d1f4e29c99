package control

import (
	"context"
	"time"

	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/spec"
)

// Autoscaling is what nimbus may do about a topology's size, and what it has done.
type Autoscaling struct {
	spec.Bounds
	// Suspended says why nimbus does not scale it at present, though it has bounds.
	Suspended string `json:"suspended,omitempty"`
	// Limit says what is in the way, while it needs more than it can be given.
	Limit string `json:"limit,omitempty"`
	// Changes counts the decisions that have changed its size. Decisions holds the latest, the oldest first.
	Changes   int        `json:"changes"`
	Decisions []Decision `json:"decisions"`
}

// Decision is one decision of the autoscaler, with the width that it leads to.
type Decision struct {
	At     time.Time      `json:"at"`
	Action advisor.Action `json:"action"`
	Reason string         `json:"reason"`
	Width
	// Parallelism holds the new parallelism of each component for which that changes.
	Parallelism map[string]int `json:"parallelism,omitempty"`
}

// Autoscale changes a topology's bounds.
func (c Client) Autoscale(ctx context.Context, name string, to spec.Rebound) (Status, error) {
	return c.change(ctx, name, Change{Action: ActAutoscale, Rebound: to})
}
