// Package keyhash maps keys to key groups, and key groups to tasks.
//
// State is stored by key group, so the hash is fixed for ever, and is the same in every process and
// on every platform:
//
//   - A string's hash is its XXH64 with seed 0.
//   - Any other key is a sequence of 64-bit words, folded from 0 by h = splitmix64(h xor word).
//   - An integer is one word, its value in two's complement. A bool is 0 or 1. A float is its bits
//     as a float64, with one zero and one NaN, and a complex number is two floats. An array or a
//     struct is the words of its parts in order, where a string is its hash.
package keyhash

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// For returns the hash function for keys of type K, which does not allocate. It refuses a type
// whose equality depends on addresses.
func For[K comparable]() (func(K) uint64, error) { return By(func(k K) K { return k }) }

// By is [For] for values that have a key.
func By[T any, K comparable](key func(T) K) (func(T) uint64, error) {
	t := reflect.TypeFor[K]()
	var l layout
	l.add(t, 0, "key")
	if len(l.faults) > 0 {
		return nil, fmt.Errorf("%s cannot be a key: %s", t, strings.Join(l.faults, "; "))
	}
	if t.Kind() == reflect.String {
		return func(v T) uint64 { return xxhash.Sum64String(as[string](key(v))) }, nil
	}
	words := l.words
	if len(words) == 1 && words[0].offset == 0 { // the commonest keys need no loop
		switch words[0].kind {
		case reflect.Int64, reflect.Uint64:
			return func(v T) uint64 { return mix(as[uint64](key(v))) }, nil
		case reflect.Int32:
			return func(v T) uint64 { return mix(uint64(as[int32](key(v)))) }, nil
		case reflect.Uint32:
			return func(v T) uint64 { return mix(uint64(as[uint32](key(v)))) }, nil
		}
	}
	return func(v T) uint64 {
		k := key(v)
		return fold(words, unsafe.Pointer(&k))
	}, nil
}

// as reinterprets the start of a key's memory as the type that it has there.
func as[Word, K any](k K) Word { return *(*Word)(unsafe.Pointer(&k)) }

func fold(words []word, key unsafe.Pointer) (h uint64) {
	for _, w := range words {
		var value uint64
		switch p := unsafe.Add(key, w.offset); w.kind {
		case reflect.Int8:
			value = uint64(*(*int8)(p))
		case reflect.Int16:
			value = uint64(*(*int16)(p))
		case reflect.Int32:
			value = uint64(*(*int32)(p))
		case reflect.Uint8, reflect.Bool:
			value = uint64(*(*uint8)(p))
		case reflect.Uint16:
			value = uint64(*(*uint16)(p))
		case reflect.Uint32:
			value = uint64(*(*uint32)(p))
		case reflect.Int64, reflect.Uint64:
			value = *(*uint64)(p)
		case reflect.Float32:
			value = floatBits(float64(*(*float32)(p)))
		case reflect.Float64:
			value = floatBits(*(*float64)(p))
		case reflect.String:
			value = xxhash.Sum64String(*(*string)(p))
		}
		h = mix(h ^ value)
	}
	return h
}

func floatBits(f float64) uint64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f): // its bits depend on the processor that made it
		return 0x7ff8 << 48
	}
	return math.Float64bits(f)
}

// mix is one step of splitmix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
