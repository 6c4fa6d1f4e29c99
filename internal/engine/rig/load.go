package rig

import "github.com/gale-stream/gale/internal/observe/stats"

// Loads returns that of each worker.
func (r *Rig) Loads() (loads []stats.Load) {
	for _, w := range r.workers {
		loads = append(loads, w.Load())
	}
	return loads
}
