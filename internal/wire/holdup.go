package wire

import (
	"time"

	"github.com/gale-stream/gale/deadline"
)

// Holdup says where the last of an epoch's markers has spent its time. Tuples that wait for the end of the
// epoch are charged to that component, and not to the idle task at which they wait.
type Holdup struct {
	// Sent is when the marker left its latest task, or when it was due to leave its spout. 0 stands for just now.
	Sent deadline.Instant
	// Longest is the longest that it has taken from one task to the next, and Slowest the component that it then left.
	Longest time.Duration
	Slowest uint16
}

// Beside returns the holdup of two channels that meet, which is that of the later marker.
func (h Holdup) Beside(other Holdup) Holdup {
	if other.Sent > h.Sent {
		return other
	}
	return h
}

// Leaving returns the holdup of a marker that a component sends on now.
func (h Holdup) Leaving(component uint16, now deadline.Instant) Holdup {
	switch took := now.Sub(h.Sent); {
	case h.Sent == 0:
		h.Slowest = component
	case took >= h.Longest, h.Longest == 0:
		h.Longest, h.Slowest = max(took, 0), component
	}
	h.Sent = now
	return h
}
