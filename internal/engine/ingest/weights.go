package ingest

// heavyRoots holds the extra weight of the roots in flight, for each epoch that has any.
type heavyRoots map[uint64]int

func (h heavyRoots) add(epoch uint64, extra int) {
	if extra == 0 {
		return
	}
	h[epoch] += extra
	if h[epoch] == 0 {
		delete(h, epoch)
	}
}

// through sums the epochs up to the given one.
func (h heavyRoots) through(last uint64) (extra int) {
	if len(h) == 0 { // which is quicker than to begin a loop
		return 0
	}
	for epoch, own := range h {
		if epoch <= last {
			extra += own
		}
	}
	return extra
}

// burden estimates the weight of all that a root turns into, from the latest roots and what was reported of their
// tuples. It remembers about two full windows.
type burden struct{ roots, extra int64 }

func (b *burden) add(roots, extra int) {
	b.roots, b.extra = b.roots+int64(roots), b.extra+int64(extra)
	for b.roots+b.extra > 2*maxWindow {
		b.roots, b.extra = b.roots/2, b.extra/2
	}
}

// fits returns how many roots turn into the weight of a full window.
func (b *burden) fits() int { return int((b.roots + 1) * maxWindow / (b.roots + 1 + b.extra)) }
