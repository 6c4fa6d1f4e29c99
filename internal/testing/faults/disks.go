package faults

import "slices"

// fillDisk keeps a node's disk full for as long as any fault asks for that. The node has to bring its store back
// by itself.
func (r *run) fillDisk(node string) (end func()) {
	r.struck.Add(1)
	return hold(&r.fullDisks, node, func() { r.world.SetDiskFull(node, slices.Contains(r.fullDisks, node)) })
}
