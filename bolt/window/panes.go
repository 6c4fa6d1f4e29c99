package window

import "slices"

// pane is what a key keeps of its tuples in one span. An overlapping window is a run of panes, and any other window is
// one. Checkpoints hold the tags of these fields and of those of [open] and [terms], so those must not change.
type pane[S any] struct {
	Start  int64 `cbor:"Start"`
	End    int64 `cbor:"End"`
	Tuples int64 `cbor:"Tuples"`
	// First is the first epoch that it covers.
	First uint64 `cbor:"First"`
	// Grown is how far a session's start has moved back since its id was chosen.
	Grown int64 `cbor:"Grown"`
	// Early is when an early result is due, by the clock. It is 0 if the pane has not changed since the last.
	Early int64 `cbor:"Early"`
	Value S     `cbor:"Value"`
}

// id tells a key's panes apart, and stays the same while a session grows.
func (p *pane[S]) id() int64 { return p.Start + p.Grown }

func (p *pane[S]) holds(at int64) bool { return at >= p.Start && at < p.End }

// open is the keyed state of one key: its panes in order, and where it stands.
//
// Its methods change nothing that it refers to, so that a failed call can be undone. So the panes are in three parts: a
// tuple for the newest copies nothing, and one for a recent pane little.
type open[S any] struct {
	Older  []pane[S] `cbor:"Older"`
	Recent []pane[S] `cbor:"Recent"`
	Newest pane[S]   `cbor:"Newest"`
	// Due is the end of the next window to close, or forever. For sessions it may be earlier. The windows that end
	// before it have closed.
	Due int64 `cbor:"Due"`
	// Seen counts the key's tuples, for count windows.
	Seen int64 `cbor:"Seen"`
	// Terms is nil if the shape has neither Grace nor Late.
	Terms *terms `cbor:"Terms"`
}

// recentPanes is about how many panes a tuple may be out of order by, and still be cheap.
const recentPanes = 8

func (o *open[S]) empty() bool { return o.Newest.Tuples == 0 }

// count returns the number of panes.
func (o *open[S]) count() int {
	if o.empty() {
		return 0
	}
	return len(o.Older) + len(o.Recent) + 1
}

// pane returns the pane with an index, which is only to be read.
func (o *open[S]) pane(i int) *pane[S] {
	if i < len(o.Older) {
		return &o.Older[i]
	}
	if i -= len(o.Older); i < len(o.Recent) {
		return &o.Recent[i]
	}
	return &o.Newest
}

// touching returns the range of the panes that overlap a span, or where such a pane would go.
func (o *open[S]) touching(start, end int64) (from, to int) {
	return o.endedBy(start), o.startedBefore(end)
}

// endedBy returns how many panes end by a time.
func (o *open[S]) endedBy(at int64) (n int) {
	for most := o.count(); n < most; {
		if i := (n + most) / 2; o.pane(i).End <= at {
			n = i + 1
		} else {
			most = i
		}
	}
	return n
}

// startedBefore returns how many panes start before a time.
func (o *open[S]) startedBefore(at int64) int {
	n := o.endedBy(at)
	if n < o.count() && o.pane(n).Start < at {
		n++
	}
	return n
}

// appendPanes appends a range of the panes to dst.
func (o *open[S]) appendPanes(dst []pane[S], from, to int) []pane[S] {
	for i := from; i < to; i++ {
		dst = append(dst, *o.pane(i))
	}
	return dst
}

// replace puts panes in the place of a range.
func (o *open[S]) replace(from, to int, with ...pane[S]) {
	if from >= o.count()-1 && to == o.count() && to-from == len(with) && len(with) == 1 || o.empty() {
		o.Newest = with[0]
		return
	}
	kept := len(o.Older)
	if from < kept {
		kept = 0
	}
	tail := o.appendPanes(make([]pane[S], 0, o.count()-kept+1), kept, from)
	tail = o.appendPanes(append(tail, with...), to, o.count())
	if kept == 0 {
		o.Older = nil
	}
	if cold := len(tail) - recentPanes; cold > recentPanes {
		o.Older, tail = append(o.Older, tail[:cold]...), slices.Clone(tail[cold:])
	}
	last := len(tail) - 1
	if o.Recent, o.Newest = nil, tail[last]; last > 0 {
		o.Recent = tail[:last]
	}
}

// dropFirst removes the oldest n panes.
func (o *open[S]) dropFirst(n int) {
	switch older := len(o.Older); {
	case n == 0:
	case n < older:
		o.Older = o.Older[n:]
	case n < o.count():
		o.Older, o.Recent = nil, append([]pane[S](nil), o.Recent[n-older:]...) // which lets go of the others
	default:
		o.Older, o.Recent, o.Newest = nil, nil, pane[S]{}
	}
}
