//go:build !race

package keyed

import (
	"runtime"
	"sync/atomic"
)

// presence says whether a call is using its store. Go's atomic store is a full fence, and the four that a Get and a Set
// would need cost more than all their other work.
//
// On amd64 a plain store keeps its order, except that a later load may overtake it. So the side that seldom runs pays
// for the fence, in settle.
type presence struct{ n int32 }

func (p *presence) set(n int32) { p.n = n }
func (p *presence) get() int32  { return atomic.LoadInt32(&p.n) }

// settle makes every earlier set visible to the caller, and the caller's writes to whatever follows a later set.
func (*presence) settle() {
	runtime.ReadMemStats(new(runtime.MemStats)) // It stops the world, which is a fence on every thread.
}
