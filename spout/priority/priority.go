// Package priority ranks a spout's tuples by their content. Give its mappings to topology.Prioritize.
//
// A tuple's priority is the sum of the values that the mappings give it, clamped between 0 and a billion. Ordinary
// tuples have 0, and a higher priority goes first. An operator refers to a mapping by its name, to change its
// values while the topology runs.
//
// Several tasks may call a mapping's function at once.
package priority

import (
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/spec/keywords"
	"github.com/gale-stream/gale/internal/spec/rank"
)

// Mapping gives tuples of type T a part of their priority.
type Mapping[T any] opaqueMapping[T]

type opaqueMapping[T any] = rank.Mapping[T]

// Text is a type in which keywords can be searched for. It is read as UTF-8.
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

// Field looks a tuple's field up among the given keys, and adds the value of the key that matches exactly, if any.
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

func newMapping[T any](name string, kind spec.MappingKind, values map[string]int, hasCode bool, compile rank.Compiler[T]) Mapping[T] {
	if !hasCode {
		compile = nil
	}
	return Mapping[T](rank.NewMapping(spec.Mapping{Name: name, Kind: kind, Values: values}, compile))
}

// Ranker computes priorities as a spout with the same mappings would. It is safe for concurrent use.
type Ranker[T any] opaqueRanker[T]

type opaqueRanker[T any] = rank.Ranker[T]

// NewRanker returns a ranker, or an error if a mapping is invalid.
func NewRanker[T any](mappings ...Mapping[T]) (*Ranker[T], error) {
	inner := make([]rank.Mapping[T], len(mappings))
	for i, m := range mappings {
		inner[i] = rank.Mapping[T](m)
	}
	r, err := rank.NewRanker(inner...)
	return (*Ranker[T])(r), err
}

// Rank returns the priority of v.
func (r *Ranker[T]) Rank(v T) int { return (*rank.Ranker[T])(r).Rank(v) }
