package window

import (
	"maps"
	"slices"
)

// terms records how long a key's windows are kept, since the next version may have another Grace or Late. All keys of
// a checkpoint have the same Grace and Late.
type terms struct {
	Grace int64 `cbor:"Grace"`
	Late  int64 `cbor:"Late"`
	// Since is the time after which closed windows have been kept. An earlier one cannot be corrected, since that
	// would leave out the tuples that have been forgotten.
	Since int64 `cbor:"Since"`
}

// grace returns the Grace of terms that may be nil.
func (t *terms) grace() int64 {
	if t == nil {
		return 0
	}
	return t.Grace
}

// sampleSize is the most keys that load looks at.
const sampleSize = 4096

// load readies the keeper for its state, whose input had reached a watermark, and whose windows had closed up to a time
// if that is known. It changes nothing in the state.
//
// It learns what it can from a sample of the keys. What it misses only widens the epochs that results cover, and
// holds the watermark back for longer.
func (k *keeper[K, T, S, A]) load(watermark, closed int64) {
	if k.kind == byCount {
		return
	}
	k.closed, k.restored = closed, closed // A longer grace opens no window again.
	k.advance(watermark)
	since, sampled, firsts := never, 0, map[int64]uint64{}
	for _, o := range k.state.All() {
		if sampled++; sampled > sampleSize {
			break
		}
		var old terms
		if o.Terms != nil {
			old = *o.Terms
		}
		k.retime = k.retime || old.Grace != k.grace || old.Late != k.late
		if since = max(since, watermark-old.Grace-old.Late); old.Late > 0 {
			since = max(since, old.Since)
		}
		for i := range o.count() {
			firsts[o.pane(i).Start] = max(firsts[o.pane(i).Start], o.pane(i).First)
		}
		if w, ok := k.windowFrom(&o, o.Due); ok && k.watchesStarts() && w.start+1 != o.Due {
			k.holds.add(w.start, o.Due, k.size)
		}
	}
	switch {
	case sampled == 0 && closed > never:
		since = closed
	case sampled == 0:
		since = watermark
	case sampled > sampleSize && k.watchesStarts(): // Within a gap, each session that has started will have renewed its hold.
		k.holds.add(never, k.closed+k.size, k.size)
	}
	if k.grace != 0 || k.late != 0 {
		k.terms = &terms{Grace: k.grace, Late: k.late, Since: since}
	}
	for _, start := range slices.Sorted(maps.Keys(firsts)) {
		k.timeline.Note(start, firsts[start])
	}
}

// retimeAll gives all keys the keeper's terms, and timers to match. It visits every key, but only in the first epoch
// of a version that has changed Grace or Late.
func (k *keeper[K, T, S, A]) retimeAll() {
	for key, o := range k.state.All() {
		o.Terms = k.terms
		k.state.Set(key, o)
		k.wakeAtEpochEnd(key)
	}
	k.retime = false
}
