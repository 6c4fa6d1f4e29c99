package ingest

import (
	"cmp"

	"github.com/gale-stream/gale/deadline"
)

// A pool's policy makes work wait that has time to spare, and that is no sign of overload. So a live
// source there may queue for most of its time. An application within its fair share is served when
// [Pressed], which is sooner, so only a source beyond its share sees its window shrink.
const (
	pooledAllowance = 0.8
	pressedAt       = 0.65
	pooledStart     = 4096
)

// Pool fits a new window to a live source in a pool.
func (w *window) Pool() { w.pooled, w.size = true, pooledStart }

// Pressed reports whether work in a pool has waited nearly as long as its window allows. hard says
// whether the work has a hard deadline.
func Pressed(w deadline.Work, hard bool) bool {
	target := cmp.Or(w.Target, unhurried)
	if hard {
		return float64(w.Age+w.Processing) >= pressedAt*float64(target)
	}
	return w.Age >= target/8
}
