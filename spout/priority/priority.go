// Package priority ranks a spout's tuples by their content. Give its mappings to
// topology.Prioritize.
//
// A tuple's priority is the sum of what all the mappings give it, held between 0 and
// [spec.MaxPriority]. Ordinary tuples have 0, and a higher one goes first. A mapping's name is how
// an operator refers to it, to change its values while the topology runs.
//
// The functions that mappings are given may be called by several tasks at once.
package priority

import (
	"maps"

	"github.com/gale-stream/gale/internal/keywords"
	"github.com/gale-stream/gale/topology/spec"
)

// Mapping gives tuples of type T a part of their priority.
type Mapping[T any] struct {
	data    spec.Mapping
	compile func(values map[string]int) func(T) int64
}

// Text is what keywords are looked for in. It is read as UTF-8.
type Text interface{ ~string | ~[]byte }

// Keywords adds a keyword's value for every occurrence of it in a tuple's text, in any letter
// case and also inside a word. A keyword may be a phrase, in which a space stands for any run of
// white space. The text is read once, however many keywords there are.
func Keywords[T any, S Text](name string, text func(T) S, values map[string]int) Mapping[T] {
	return scanning(name, spec.Keywords, text, values)
}

// Words is [Keywords] for whole words only: "fire" is in "Fire!", but not in "firefly".
func Words[T any, S Text](name string, text func(T) S, values map[string]int) Mapping[T] {
	return scanning(name, spec.WholeWords, text, values)
}

func scanning[T any, S Text](name string, kind spec.MappingKind, text func(T) S, values map[string]int) Mapping[T] {
	return newMapping(name, kind, values, text != nil, func(values map[string]int) func(T) int64 {
		scanner := keywords.New(values, kind == spec.WholeWords)
		return func(v T) int64 { return keywords.Scan(scanner, text(v)) }
	})
}

// Field adds the value of the key that a tuple's field is exactly equal to, if there is one.
func Field[T any, S ~string](name string, field func(T) S, values map[string]int) Mapping[T] {
	return newMapping(name, spec.Field, values, field != nil, func(values map[string]int) func(T) int64 {
		return func(v T) int64 { return int64(values[string(field(v))]) }
	})
}

// Func adds what f returns, such as the score of a model.
func Func[T any](name string, f func(T) int) Mapping[T] {
	return newMapping(name, spec.Function, nil, f != nil, func(map[string]int) func(T) int64 {
		return func(v T) int64 { return int64(min(max(f(v), -spec.MaxPriority), spec.MaxPriority)) }
	})
}

func newMapping[T any](name string, kind spec.MappingKind, values map[string]int, hasCode bool, compile func(map[string]int) func(T) int64) Mapping[T] {
	m := Mapping[T]{data: spec.Mapping{Name: name, Kind: kind, Values: maps.Clone(values)}}
	if hasCode {
		m.compile = compile
	}
	return m
}

// Spec returns the mapping as plain data. The caller must not change it.
func (m Mapping[T]) Spec() spec.Mapping { return m.data }

// With returns the mapping with other values.
func (m Mapping[T]) With(values map[string]int) Mapping[T] {
	m.data.Values = maps.Clone(values)
	return m
}
