package lineage

import (
	"time"

	"github.com/gale-stream/gale/deadline"
)

// Limit returns the time that the roots had when their clock started, without their margin, or 0 for any time.
func (c *Cohort) Limit() time.Duration {
	if c.Deadline == deadline.Never {
		return 0
	}
	return c.Deadline.Sub(c.Started)
}
