package keyed

import (
	"context"
	"slices"

	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/keyhash"
	"github.com/gale-stream/gale/internal/state/stored"
)

// A cut is an incremental snapshot: what has changed in a table since the previous cut. It is stored as a layer.
//
// It also holds a range of the unchanged entries. Once these ranges have covered the table, which is one round,
// the layers before that round can be deleted. So a table is never written whole at one time, and still has a
// bounded number of layers.

// roundCuts is the most cuts that one round takes, unless the table grows meanwhile.
const roundCuts = 64

// leastRange is the least that a cut holds of the unchanged entries.
//
// On disk it holds half as many bytes as have changed, so a large table has a longer round and not larger cuts. But
// every checkpoint lists every layer, so it also holds some bytes for each layer.
type leastRange struct{ entries, bytes, bytesPerLayer int }

var usualRange = leastRange{entries: leastWalk, bytes: 128 << 10, bytesPerLayer: 512}

// cut needs all writes to be final. A brief one leaves out the range, unless the table is small.
func (t *table[K, V]) cut(brief bool) storer {
	changes := t.cutChanges(brief && t.live > t.store.least.entries)
	if o := t.original; o != nil {
		t.original = nil
		return t.afterOriginal(o, changes)
	}
	return changes
}

func (t *table[K, V]) cutChanges(brief bool) storer {
	switch {
	case !t.saved():
		return t.chain.unchanged
	case t.disk != nil:
		return t.disk.cut(brief)
	case t.live == 0:
		t.takeDirty(nil)
		t.swept = 0
		return t.chain.emptied
	case !slices.ContainsFunc(t.dirty, func(s slot) bool { return t.at(s).live || t.at(s).stored }):
		t.takeDirty(nil)
		return t.chain.unchanged
	}
	t.journals.bySlot = nil // the cut takes their values, which must not change from now on
	end := min(t.used, t.swept+max(slot(t.store.least.entries), t.used/roundCuts+1, slot(len(t.dirty)/2)))
	if brief {
		end = t.swept
	}
	begins, completes := t.swept == 0, end == t.used
	var entries []entry[K, V]
	if spare := t.spare.Swap(nil); spare != nil {
		entries = *spare
	}
	entries = slices.Grow(entries, min(len(t.dirty)+int(end-t.swept), int(t.used)))
	for s := t.swept; s < end; s++ {
		if e := t.at(s); !e.dirty && t.present(e) {
			entries = append(entries, *e)
		}
	}
	t.swept, entries = end%t.used, t.takeDirty(entries)
	return func(ctx context.Context, to checkpoint.Store, epoch uint64) ([]checkpoint.Layer, error) {
		t.chain.begin(begins)
		err := t.storeLayer(ctx, to, epoch, entries)
		clear(entries)
		t.spare.Store(new(entries[:0]))
		return t.chain.complete(completes && err == nil), err
	}
}

// takeDirty cleans the dirty entries, and appends those that need a record.
func (t *table[K, V]) takeDirty(entries []entry[K, V]) []entry[K, V] {
	for _, s := range t.dirty {
		if e := t.at(s); e.live || e.stored {
			entries = append(entries, *e)
		}
		t.clean(s, true)
	}
	t.dirty = t.dirty[:0]
	return entries
}

// chain is the layers that make up a table.
type chain struct {
	layers []checkpoint.Layer
	// round is the first layer of the current round.
	round int
}

// unchanged is the [storer] of a cut that has nothing to add.
func (c *chain) unchanged(context.Context, checkpoint.Store, uint64) ([]checkpoint.Layer, error) {
	return c.layers, nil
}

// emptied is the [storer] of a table that has no entries, and so needs no layers.
func (c *chain) emptied(context.Context, checkpoint.Store, uint64) ([]checkpoint.Layer, error) {
	*c = chain{}
	return nil, nil
}

// begin comes before a cut's layers are added, and complete after. They say whether that begins or completes a round.
func (c *chain) begin(round bool) {
	if round {
		c.round = len(c.layers)
	}
}

func (c *chain) complete(round bool) []checkpoint.Layer {
	if round {
		c.layers, c.round = c.layers[c.round:], 0
	}
	return c.layers
}

// storeLayer writes some entries as a layer, and adds that to the chain. It may run while the table is in use.
func (t *table[K, V]) storeLayer(ctx context.Context, to checkpoint.Store, epoch uint64, entries []entry[K, V]) error {
	data, err := encodeLayer(entries, t.traits&expiring != 0)
	if err != nil {
		return err
	}
	object, err := checkpoint.Write(ctx, to, epoch, data)
	if err == nil {
		t.chain.layers = append(t.chain.layers, checkpoint.Layer{Object: object, Part: t.name, First: t.store.First, End: t.store.End})
	}
	return err
}

// section is one key group of a layer. The names of its fields are stored, as are those of changes.
type section struct {
	Group   int
	Changes []byte
}

type changes[K comparable, V any] struct {
	Keys   []K
	Values []V
	// Expires has 0 for never. It is empty if no key expires.
	Expires []int64 `cbor:",omitempty"`
	Removed []K     `cbor:",omitempty"`
}

func encodeLayer[K comparable, V any](entries []entry[K, V], expiring bool) ([]byte, error) {
	var byGroup [keyhash.Groups][]int32
	for i := range entries {
		byGroup[entries[i].group] = append(byGroup[entries[i].group], int32(i))
	}
	var sections []section
	var ch changes[K, V]
	for group, members := range byGroup[:] {
		if members == nil {
			continue
		}
		ch = changes[K, V]{Keys: ch.Keys[:0], Values: ch.Values[:0], Expires: ch.Expires[:0], Removed: ch.Removed[:0]}
		for _, i := range members {
			ch.add(&entries[i], expiring)
		}
		data, err := stored.Encode(&ch)
		if err != nil {
			return nil, ch.explain(err)
		}
		sections = append(sections, section{Group: group, Changes: data})
	}
	return stored.Encode(&sections)
}

func (ch *changes[K, V]) add(e *entry[K, V], expiring bool) {
	if !e.live {
		ch.Removed = append(ch.Removed, e.key)
		return
	}
	if ch.Keys, ch.Values = append(ch.Keys, e.key), append(ch.Values, e.value); expiring {
		ch.Expires = append(ch.Expires, e.expires)
	}
}

// explain adds the key to an encoding error. A value fails to encode only if it was changed after it was set.
func (ch *changes[K, V]) explain(err error) error {
	for i := range ch.Values {
		if _, cause := stored.Encode(&ch.Values[i]); cause != nil {
			return unstorable(ch.Keys[i], cause)
		}
	}
	return err
}
