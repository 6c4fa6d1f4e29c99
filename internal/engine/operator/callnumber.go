//go:build !amd64 || race

package operator

import "sync/atomic"

// callNumber tells the watchdog which call of a stride is running. Whoever reads a number also sees
// all that was written before it was set.
type callNumber struct{ n atomic.Int32 }

func (c *callNumber) set(n int32) { c.n.Store(n) }
func (c *callNumber) get() int32  { return c.n.Load() }
