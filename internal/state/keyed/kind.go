package keyed

import (
	"fmt"

	"github.com/gale-stream/gale/internal/base/private"
	"github.com/gale-stream/gale/internal/state/keyhash"
	"github.com/gale-stream/gale/internal/state/stored"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// Kind is what tables with the same types have in common.
type Kind[K comparable, V any] struct {
	// hash gives a key its key group.
	hash func(K) uint64
	// identify hashes all of a key, where hash takes only the part that owns the entry.
	identify func(K) uint64
	keys     keyhash.Bytes[K]
	codec    *codec.Codec[V]
	// shares is set if assigning a V does not copy all of it.
	shares bool
	// vetValue is nil if every V can be stored, and keysMayFail is false if every K can.
	vetValue    stored.Vet[V]
	keysMayFail bool
}

// For returns the kind of the types, or why they cannot be state.
func For[K comparable, V any]() (Kind[K, V], error) {
	return kindFor[K, V](func(key K) K { return key })
}

// kindFor is [For] where an entry belongs to the key group of a part of its key.
func kindFor[K comparable, V any, Owner comparable](owner func(K) Owner) (kind Kind[K, V], err error) {
	if kind.identify, err = keyhash.For[K](); err != nil {
		return kind, err
	}
	if kind.hash, err = keyhash.By(owner); err != nil {
		return kind, err
	}
	if _, err = stored.Check[K](); err != nil {
		return kind, err
	}
	if kind.shares, err = stored.Check[V](); err != nil {
		return kind, err
	}
	if kind.codec, err = codec.For[V](); err != nil {
		return kind, err
	}
	kind.keys, kind.codec = keyhash.BytesFor[K](), kind.codec.ForState()
	kind.vetValue, kind.keysMayFail = stored.VetFor[V](), stored.VetFor[K]() != nil
	return kind, nil
}

// Fits returns an error unless into is a map[K]V.
func (Kind[K, V]) Fits(into any) error {
	if values, ok := into.(map[K]V); !ok {
		return fmt.Errorf("it is a %T, not a %T", values, into)
	}
	return nil
}

// detach replaces *v by a deep copy, and returns buffer with the value's encoding. It runs user code.
func (kind *Kind[K, V]) detach(v *V, buffer []byte) ([]byte, error) {
	buffer, err := kind.codec.Append(buffer[:0], v)
	if err == nil {
		err = kind.codec.Decode(buffer, v, nil)
	}
	return buffer, err
}

// vetKey returns why a key would not come back from storage. It runs user code.
func vetKey[K comparable](key K) error {
	data, err := stored.Encode(&key)
	if err != nil {
		return err
	}
	var back K
	if err := stored.Decode(data, &back); err != nil {
		return err
	}
	if back != key {
		return fmt.Errorf("its marshalling methods turn it into %s", quote(back))
	}
	return nil
}

// quote returns a key as an error shows it.
func quote(key any) string { return private.Mark(fmt.Sprintf("%.80q", fmt.Sprint(key))) }

func unstorable(key any, cause error) error {
	return fmt.Errorf("the value of the key %s cannot be stored: %w", quote(key), cause)
}
