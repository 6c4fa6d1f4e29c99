package connector

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/wait"
)

// Outage logs one line when a source is lost, and one when it is back. In between, the status of the
// topology shows the latest cause.
// It is for one goroutine of a spout. A sink needs none: it returns an error from [Target.Write].
type Outage struct {
	Log *slog.Logger
	// Source names it, as in "Kafka".
	Source string
	// Metrics are those of the spout's task. Without them the outage is only logged.
	Metrics bolt.Metrics
	since   time.Time
}

// Begin notes that the source cannot be read.
func (o *Outage) Begin(cause error) {
	o.Metrics.SetOutage(fmt.Errorf("%s cannot be read: %w", o.Source, cause))
	if o.since.IsZero() {
		o.since = time.Now()
		o.Log.Warn(o.Source+" cannot be read; trying again until it can", "error", cause)
	}
}

// End notes that the source answers.
func (o *Outage) End() {
	if !o.since.IsZero() {
		o.Log.Warn(o.Source+" can be read again", "after", time.Since(o.since).Round(time.Millisecond))
		o.since = time.Time{}
		o.Metrics.SetOutage(nil)
	}
}

// Wait is Begin with a pause before the next try, which is longer as the outage goes on.
func (o *Outage) Wait(ctx context.Context, cause error) {
	if ctx.Err() != nil {
		return
	}
	o.Begin(cause)
	Sleep(ctx, min(50*time.Millisecond+time.Since(o.since)/4, time.Second))
}

// Begun reports whether there is an outage.
func (o *Outage) Begun() bool { return !o.since.IsZero() }

// Sleep pauses for d, or until ctx ends. It reports whether ctx is still live, so it suits a loop that
// polls or retries.
func Sleep(ctx context.Context, d time.Duration) bool { return wait.For(ctx, d) }
