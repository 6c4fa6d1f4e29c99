package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
)

// placing is what one router needs to know of some emitted values before it can deal them: whatever
// takes user code to find out, or may fail. It is worked out without the task's lock, so that dealing
// and sending run no user code. Its slices are parallel to a prefix of the values.
type placing struct {
	// places holds the hash of each value's key, or else its receiver.
	places []uint64
	// encoded holds each value as a run of one, if the router marshals.
	encoded [][]byte
	// arena is spare room for encodings. It is never used twice, since batches keep parts of it.
	arena  []byte
	sample keyPicker
}

// arenaSize is how much room for encodings is allocated at a time.
const arenaSize = 4 << 10

// chooses reports whether each value's receiver depends on the value.
func (g grouping) chooses() bool { return g >= toKeyOwner }

// needsPlacing reports whether values must be placed before they are sent.
func (o outlet[T]) needsPlacing() bool {
	return slices.ContainsFunc(o, func(r *router[T]) bool { return r.marshals || r.grouping.chooses() })
}

// soleKeyed reports whether there is one reader, by key, and no marshalling.
func (o outlet[T]) soleKeyed() bool { return len(o) == 1 && o[0].Hash != nil && !o[0].marshals }

// place extends each router's placing to all the values, and stops at the first that fails. It runs
// user code, so it must be called under the guard.
func (o *typedOutput[T]) place() error {
	for k, r := range o.out {
		p := &o.placings[k]
		if r.Hash != nil {
			for _, v := range o.emits.Values[len(p.places):] {
				hash := r.Hash(v)
				if p.sample.skip--; p.sample.skip < 0 {
					p.sample.skip = 1 // in case the key panics
					p.sample.pick(r.Key(v))
				}
				p.places = append(p.places, hash)
			}
		} else if r.grouping.chooses() {
			if err := r.pick(p, o.emits); err != nil {
				return err
			}
		}
		if r.marshals {
			if err := r.marshal(p, o.emits.Values); err != nil {
				return err
			}
		}
	}
	return nil
}

// pick notes the receivers that the user names.
func (r *router[T]) pick(p *placing, emits *call.Emits[T]) error {
	for i := len(p.places); i < len(emits.Values); i++ {
		target := emits.Target(i)
		if r.grouping == toPicked {
			target = r.Pick(emits.Values[i], len(r.channels))
		}
		if uint(target) >= uint(len(r.channels)) {
			return r.noSuchTask(target)
		}
		p.places = append(p.places, uint64(target))
	}
	return nil
}

func (r *router[T]) noSuchTask(target int) error {
	if target == call.AnyTask {
		return errors.New(r.edge.to.Name + " has a direct grouping, so its tuples need EmitTo")
	}
	return fmt.Errorf("a tuple is for task %d of %s, which has tasks 0 to %d", target, r.edge.to.Name, len(r.channels)-1)
}

func (r *router[T]) marshal(p *placing, values []T) error {
	for i := len(p.encoded); i < len(values); i++ {
		if cap(p.arena) < arenaSize/16 {
			p.arena = make([]byte, 0, arenaSize)
		}
		data, _, err := r.Codec.AppendAll(p.arena, values[i:i+1], 0)
		if err != nil {
			return r.edge.cannotEncode(err)
		}
		p.encoded, p.arena = append(p.encoded, data), data[len(data):]
	}
	return nil
}

// sift places the values that can be placed, and removes the others.
func (o *typedOutput[T]) sift() (misfits []call.Misfit) {
	for {
		err := guard.Call(o.place)
		if err == nil {
			return misfits
		}
		at := o.stoppedAt()
		misfits = append(misfits, call.Misfit{Call: o.emits.Calls[at], Err: err})
		o.emits.Delete(at)
		for k := range o.placings {
			p := &o.placings[k]
			p.places, p.encoded = without(p.places, at), without(p.encoded, at)
		}
	}
}

// stoppedAt returns the value at which place has failed.
func (o *typedOutput[T]) stoppedAt() int {
	all := len(o.emits.Values)
	for k, r := range o.out {
		switch p := &o.placings[k]; {
		case r.grouping.chooses() && len(p.places) < all:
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
