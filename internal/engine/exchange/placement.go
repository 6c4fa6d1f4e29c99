package exchange

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
)

// placement is what one router needs to know of some emitted values before it can batch them: whatever
// takes user code to find out, or may fail. It is worked out without the task's lock, so that batching
// and sending run no user code. Its slices are parallel to a prefix of the values.
type placement struct {
	// places holds the hash of each value's key, or else its receiver.
	places []uint64
	// parts holds what is sent of each value, and is as long as places. It is nil if the values are sent whole.
	parts column.Column
	// encoded holds each value's encoding, if the router marshals.
	encoded [][]byte
	// arena is spare room for encodings. It is never used twice, since batches keep parts of it.
	arena []byte
	keys  keyPicker
}

// sent returns what is sent of the values.
func (p *placement) sent(values column.Column) column.Column {
	if p.parts != nil {
		return p.parts
	}
	return values
}

// arenaSize is how much room for encodings is allocated at a time.
const arenaSize = 4 << 10

// Place is part of [Buffer].
func (o *Output) Place() error {
	for k, r := range o.routers {
		p := &o.placements[k]
		if r.edge.wiring.hash != nil {
			r.hashKeys(p, o.emits)
		} else if r.grouping.byValue() {
			if err := r.pick(p, o.emits); err != nil {
				return err
			}
		}
		if r.marshals {
			if err := r.marshal(p, o.emits); err != nil {
				return err
			}
		}
	}
	return nil
}

// hashKeys records the hash of each value's key, and samples the keys.
func (r *router) hashKeys(p *placement, emits *call.Emits) {
	for i := len(p.places); i < emits.Len(); i++ {
		hash := r.edge.wiring.hash(emits.Values, i)
		p.keys.skip--
		if p.keys.skip < 0 {
			p.keys.skip = 1 // in case the key panics
			p.keys.pick(r.edge.wiring.key(emits.Values, i))
		}
		if p.parts != nil {
			r.edge.wiring.project(p.parts, emits.Values, i)
		}
		p.places = append(p.places, hash)
	}
}

// pick records the receivers that the user names.
func (r *router) pick(p *placement, emits *call.Emits) error {
	for i := len(p.places); i < emits.Len(); i++ {
		target := emits.Target(i)
		if r.grouping == toPicked {
			target = r.edge.wiring.Pick(emits.Values, i, len(r.channels))
		}
		if uint(target) >= uint(len(r.channels)) {
			return r.noSuchTask(target)
		}
		p.places = append(p.places, uint64(target))
	}
	return nil
}

func (r *router) noSuchTask(target int) error {
	name := r.edge.Receiver.Name
	if target == call.AnyTask {
		return errors.New(name + " has a direct grouping, so its tuples need EmitTo")
	}
	return fmt.Errorf("a tuple is for task %d of %s, which has tasks 0 to %d", target, name, len(r.channels)-1)
}

func (r *router) marshal(p *placement, emits *call.Emits) error {
	for i := len(p.encoded); i < emits.Len(); i++ {
		if cap(p.arena) < arenaSize/16 {
			p.arena = make([]byte, 0, arenaSize)
		}
		data, _, err := r.edge.wiring.encode(p.arena, p.sent(emits.Values), i, i+1, 0)
		if err != nil {
			return r.edge.cannotEncode(err)
		}
		p.encoded, p.arena = append(p.encoded, data), data[len(data):]
	}
	return nil
}

// Sift is part of [Buffer].
func (o *Output) Sift() (misfits []call.Misfit) {
	for {
		err := guard.Call(o.Place)
		if err == nil {
			return misfits
		}
		at := o.stoppedAt()
		misfits = append(misfits, call.Misfit{Call: o.emits.Calls[at], Err: err})
		o.emits.Delete(at)
		for k := range o.placements {
			p := &o.placements[k]
			if p.parts != nil && at < len(p.places) {
				p.parts.Delete(at)
			}
			p.places, p.encoded = without(p.places, at), without(p.encoded, at)
		}
	}
}

// stoppedAt returns the index of the value at which Place has failed.
func (o *Output) stoppedAt() int {
	all := o.emits.Len()
	for k, r := range o.routers {
		switch p := &o.placements[k]; {
		case r.grouping.byValue() && len(p.places) < all:
			return len(p.places)
		case r.marshals && len(p.encoded) < all:
			return len(p.encoded)
		}
	}
	panic("all values have been placed")
}

// without deletes s[i], if s reaches that far.
func without[T any](s []T, i int) []T {
	if i >= len(s) {
		return s
	}
	return slices.Delete(s, i, i+1)
}
