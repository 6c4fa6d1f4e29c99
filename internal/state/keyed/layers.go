package keyed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/keyhash"
	"github.com/gale-stream/gale/internal/state/stored"
)

// Cut is an incremental snapshot: what has changed in a table since the previous cut. It is stored as one layer.
//
// It also holds a range of the unchanged entries. Once these ranges have covered the table, which is one round,
// the layers before that round can be deleted. So a table is never written whole at one time, and still has a
// bounded number of layers.
type Cut[K comparable, V any] struct {
	table   *Table[K, V]
	entries []entry[K, V]
	// begins and completes say that the cut's range is the first, or the last, of a round.
	begins, completes bool
}

// roundCuts is the most cuts that one round takes, unless the table grows meanwhile.
const roundCuts = 64

// Cut returns the changes since the last cut, or nil if there are none. All writes must be final.
func (t *Table[K, V]) Cut() *Cut[K, V] {
	if len(t.dirty) == 0 {
		return nil
	}
	end := min(t.used, t.swept+max(leastWalk, t.used/roundCuts+1, slot(len(t.dirty)/2)))
	c := &Cut[K, V]{table: t, begins: t.swept == 0, completes: end == t.used}
	if spare := t.spare.Swap(nil); spare != nil {
		c.entries = *spare
	}
	c.entries = slices.Grow(c.entries, len(t.dirty)+int(end-t.swept))
	for s := t.swept; s < end; s++ {
		if e := t.at(s); !e.dirty && t.present(e) {
			c.entries = append(c.entries, *e)
		}
	}
	t.swept = end % t.used
	for _, s := range t.dirty {
		c.entries = append(c.entries, *t.at(s))
		t.clean(s)
	}
	t.dirty = t.dirty[:0]
	return c
}

// Discard is Cut for a table that is not stored.
func (t *Table[K, V]) Discard() {
	for _, s := range t.dirty {
		t.clean(s)
	}
	t.dirty = t.dirty[:0]
}

func (t *Table[K, V]) clean(s slot) {
	e := t.at(s)
	if e.dirty = false; !e.live {
		t.remove(s)
	}
}

// section is one key group of a layer. The names of its fields are stored, as are those of changes.
type section struct {
	Group   int
	Changes []byte
}

type changes[K comparable, V any] struct {
	Keys   []K
	Values []V
	// Expires is in Unix nanoseconds, where 0 is never. It is empty if no key expires.
	Expires []int64 `cbor:",omitempty"`
	Removed []K     `cbor:",omitempty"`
}

// encode may run while the table is in use. The cut cannot be used afterwards.
func (c *Cut[K, V]) encode() ([]byte, error) {
	var byGroup [keyhash.Groups][]int32
	for i := range c.entries {
		byGroup[c.entries[i].group] = append(byGroup[c.entries[i].group], int32(i))
	}
	var sections []section
	var ch changes[K, V]
	for group, members := range byGroup[:] {
		if members == nil {
			continue
		}
		ch = changes[K, V]{Keys: ch.Keys[:0], Values: ch.Values[:0], Expires: ch.Expires[:0], Removed: ch.Removed[:0]}
		for _, i := range members {
			ch.add(&c.entries[i], c.table.ttl > 0)
		}
		data, err := stored.Encode(&ch)
		if err != nil {
			return nil, ch.explain(err)
		}
		sections = append(sections, section{Group: group, Changes: data})
	}
	clear(c.entries)
	c.table.spare.Store(new(c.entries[:0]))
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

// Chain is the layers that make up a table.
type Chain struct {
	Layers []checkpoint.Layer
	// round is the first layer of the current round.
	round int
}

// Store writes a cut, and adds it to the chain. Cuts must be stored in order.
func (c *Cut[K, V]) Store(ctx context.Context, s checkpoint.Store, epoch uint64, chain *Chain) error {
	data, err := c.encode()
	if err != nil {
		return err
	}
	object, err := checkpoint.Write(ctx, s, epoch, data)
	if err != nil {
		return err
	}
	if c.begins {
		chain.round = len(chain.Layers)
	}
	chain.Layers = append(chain.Layers, checkpoint.Layer{Object: object, First: c.table.first, End: c.table.end})
	if c.completes {
		chain.Layers = chain.Layers[chain.round:]
	}
	return nil
}

// Load fills an empty table with its key groups from the layers of any tasks, and returns its chain. The table's
// time must have been set. After an error the table must not be used.
//
// A stored field that the types lack is a [*stored.LossError], unless it may be dropped. The next cut then
// replaces all the layers, so that no later version finds the field again.
func (t *Table[K, V]) Load(ctx context.Context, s checkpoint.Store, layers []checkpoint.Layer, expendable []string) (chain Chain, err error) {
	l := loader[K, V]{Table: t, expendable: expendable}
	for _, layer := range layers {
		if layer.First, layer.End = max(layer.First, t.first), min(layer.End, t.end); layer.First >= layer.End {
			continue
		}
		data, err := checkpoint.Read(ctx, s, layer.Object)
		if err == nil {
			err = l.apply(data, layer)
		}
		if err != nil {
			return chain, err
		}
		chain.Layers = append(chain.Layers, layer)
	}
	t.dropExpiries()
	if l.dropped {
		t.touchAll()
		return Chain{}, nil
	}
	return chain, nil
}

func (t *Table[K, V]) touchAll() {
	for s := range t.used {
		if e := t.at(s); e.live {
			t.touch(e, s)
		}
	}
}

// dropExpiries is for a table without a ttl, which keeps its unexpired keys for good. They count as changed, since
// their old layers would otherwise expire them at the next load.
func (t *Table[K, V]) dropExpiries() {
	for s := slot(0); t.ttl == 0 && s < t.used; s++ {
		switch e := t.at(s); {
		case e.expires == 0:
		case t.present(e):
			e.expires = 0
			t.touch(e, s)
		default:
			t.remove(s)
		}
	}
}

// A loader applies layers to a table, and notes whether it has dropped a field.
type loader[K comparable, V any] struct {
	*Table[K, V]
	expendable []string
	dropped    bool
}

func (l *loader[K, V]) apply(data []byte, layer checkpoint.Layer) error {
	var sections []section
	if err := stored.Decode(data, &sections); err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	for _, s := range sections {
		if s.Group < layer.First || s.Group >= layer.End {
			continue
		}
		var ch changes[K, V]
		dropped, err := stored.DecodeWithout(s.Changes, &ch, l.expendable)
		if err != nil {
			return fmt.Errorf("it was stored with other types: %w", err)
		}
		l.dropped = l.dropped || dropped
		if err := l.applyGroup(s.Group, &ch); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table[K, V]) applyGroup(group int, ch *changes[K, V]) error {
	if len(ch.Values) != len(ch.Keys) || len(ch.Expires) > 0 && len(ch.Expires) != len(ch.Keys) {
		return errors.New("it is damaged: its keys and values do not pair up")
	}
	for _, key := range ch.Removed {
		if e, s := t.find(key); e != nil {
			t.remove(s)
		}
	}
	for i, key := range ch.Keys {
		e, s := t.find(key)
		if e == nil {
			var err error
			if s, err = t.insert(key); err != nil || int(t.at(s).group) != group {
				return errors.New("it was stored with another type of key")
			}
		}
		var expires int64
		if len(ch.Expires) > 0 {
			expires = ch.Expires[i]
		}
		t.assign(t.at(s), ch.Values[i], expires, true)
	}
	return nil
}
