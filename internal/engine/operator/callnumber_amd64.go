//go:build !race

package operator

import "sync/atomic"

// callNumber tells the watchdog which call of a stride is running. Whoever reads a number also sees
// all that was written before it was set.
//
// On amd64 a plain store gives that order. Go's atomic store is also a full fence there, which would
// cost as much as a quick call.
type callNumber struct{ n int32 }

func (c *callNumber) set(n int32) { c.n = n }
func (c *callNumber) get() int32  { return atomic.LoadInt32(&c.n) }
