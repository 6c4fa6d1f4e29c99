//go:build !amd64 || race

package keyed

import "sync/atomic"

// presence says whether a call is using its store.
type presence struct{ n atomic.Int32 }

func (p *presence) set(n int32) { p.n.Store(n) }
func (p *presence) get() int32  { return p.n.Load() }

// settle has nothing to do, since each set is a fence.
func (*presence) settle() {}
