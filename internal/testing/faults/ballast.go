package faults

import (
	"strings"
	"sync"
)

// ballast is shared by all large parcels, and is never encoded. So they weigh on the engine's limits, and cost nothing.
// They begin at different addresses, so that the engine does not know.
var ballast = sync.OnceValue(func() string { return strings.Repeat("x", 24<<20) })

// newParcel returns the parcel of an event. Some fill a batch, and a few of the largest fill any channel or task.
func newParcel(id ID, pipeline string) parcel {
	sizes := [...]int{0, 0, 0, 2 << 10, 0, 1 << 20, len(ballast())}
	p := parcel{ID: id, Pipeline: pipeline, ballast: ballast()[:sizes[id.Offset%len(sizes)]]}
	p.ballast = p.ballast[min(id.Offset%11, len(p.ballast)):]
	return p
}
