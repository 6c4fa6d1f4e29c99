package window

import (
	"slices"
	"sort"
)

// pane is the aggregate of a key's tuples in one span. A window is a run of panes, and a session is
// one. Checkpoints hold the tags of these fields and of those of [open], so those must not change.
type pane[A any] struct {
	Start  int64 `cbor:"Start"`
	End    int64 `cbor:"End"`
	Tuples int64 `cbor:"Tuples"`
	// First is the first epoch that it covers.
	First uint64 `cbor:"First"`
	Value A      `cbor:"Value"`
}

// open is the keyed state of one key: its panes in order, and where it stands.
//
// What the state refers to must not be changed in place, or a failed call could not be undone. So the
// panes are in three parts: a tuple for the newest copies nothing, and one for a recent pane little.
type open[A any] struct {
	Older  []pane[A] `cbor:"Older"`
	Recent []pane[A] `cbor:"Recent"`
	Newest pane[A]   `cbor:"Newest"`
	// Due is the end of the next window to close. For sessions it may be earlier.
	Due int64 `cbor:"Due"`
	// Seen counts the key's tuples, for count windows.
	Seen int64 `cbor:"Seen"`
}

// recentPanes is about how many panes a tuple may be out of order by, and still be cheap.
const recentPanes = 8

func (o *open[A]) empty() bool { return o.Newest.Tuples == 0 }

// start returns that of the oldest pane, or forever.
func (o *open[A]) start() int64 {
	switch {
	case o.empty():
		return forever
	case len(o.Older) > 0:
		return o.Older[0].Start
	case len(o.Recent) > 0:
		return o.Recent[0].Start
	}
	return o.Newest.Start
}

// detach removes some of the last panes, with all that end after the instant, and returns a copy.
func (o *open[A]) detach(at int64) []pane[A] {
	if o.empty() {
		return nil
	}
	var older []pane[A]
	if n := len(o.Older); n > 0 && at < o.Older[n-1].End {
		older, o.Older = o.Older, nil
	}
	tail := slices.Concat(older, o.Recent, []pane[A]{o.Newest})
	o.Recent, o.Newest = nil, pane[A]{}
	return tail
}

// attach puts panes in the place of those that were detached.
func (o *open[A]) attach(tail []pane[A]) {
	if len(tail) == 0 {
		return
	}
	if cold := len(tail) - recentPanes; cold > recentPanes {
		o.Older, tail = append(o.Older, tail[:cold]...), slices.Clone(tail[cold:])
	}
	last := len(tail) - 1
	if o.Newest = tail[last]; last > 0 {
		o.Recent = tail[:last]
	}
}

// touching returns the range of the panes that overlap a span, or where such a pane would go.
func touching[A any](panes []pane[A], start, end int64) (from, to int) {
	from = sort.Search(len(panes), func(i int) bool { return panes[i].End > start })
	to = sort.Search(len(panes), func(i int) bool { return panes[i].Start >= end })
	return from, to
}
