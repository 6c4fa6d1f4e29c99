package connector

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/wait"
)

// Outage reports that a spout cannot reach its source. It logs one line when the outage begins and one when it
// ends. In between, the topology's status shows the latest cause.
//
// An Outage is not safe for concurrent use. A sink needs none: it returns an error from [Target.Write].
type Outage struct {
	Log *slog.Logger
	// Source names the source in messages, as in "Kafka".
	Source string
	// Metrics are the metrics of the spout's task. Without them the outage is only logged.
	Metrics bolt.Metrics
	since   time.Time
}

// Begin records that the source cannot be read. Further calls update the cause.
func (o *Outage) Begin(cause error) {
	o.Metrics.SetOutage(fmt.Errorf("%s cannot be read: %w", o.Source, cause))
	if o.since.IsZero() {
		o.since = time.Now()
		o.Log.Warn(o.Source+" cannot be read; trying again until it can", "error", cause)
	}
}

// End records that the source can be read again. It does nothing if there is no outage.
func (o *Outage) End() {
	if !o.since.IsZero() {
		o.Log.Warn(o.Source+" can be read again", "after", time.Since(o.since).Round(time.Millisecond))
		o.since = time.Time{}
		o.Metrics.SetOutage(nil)
	}
}

// Wait calls Begin, and pauses before the caller's next attempt. The pause grows from 50 ms to a second as the
// outage goes on.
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
