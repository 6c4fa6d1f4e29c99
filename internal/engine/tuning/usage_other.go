//go:build !unix

package tuning

import "time"

// processorTime is not known here, so the spare threads always stay.
func processorTime() time.Duration { return 0 }
