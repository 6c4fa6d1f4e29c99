// Package wait sleeps in a way that a context can interrupt.
package wait

import (
	"context"
	"time"
)

// For sleeps for d, or until ctx ends. It reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	if d > 0 { // with -race on a fake clock, Go 1.26 can crash on a timer that is already due
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}
