package window

import (
	"reflect"
	"time"
)

// fold is an aggregation.
type fold[T, A any] struct {
	add   func(A, T) A
	merge func(A, A) A
	// inPlace is set if add may change what its argument refers to, and so must be given a copy.
	inPlace bool
	// keeps is set if the aggregate is the tuples themselves.
	keeps bool
}

func counting[T any]() fold[T, int64] {
	return fold[T, int64]{
		add:   func(n int64, _ T) int64 { return n + 1 },
		merge: func(a, b int64) int64 { return a + b },
	}
}

func collecting[T any]() fold[T, []T] {
	return fold[T, []T]{
		add:   func(all []T, v T) []T { return append(all, v) },
		merge: func(a, b []T) []T { return append(a, b...) },
		keeps: true,
	}
}

// refers reports whether a copy of a value of type t can be used to change the original.
func refers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Map, reflect.Pointer, reflect.Interface:
		return true
	case reflect.Array:
		return refers(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if refers(f.Type) {
				return t != reflect.TypeFor[time.Time]()
			}
		}
	}
	return false
}
