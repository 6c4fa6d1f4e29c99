package nexmark

import (
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/digest"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/market"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/queries"
	"github.com/gale-stream/gale/cmd/galebench/internal/stopwatch"
	"github.com/gale-stream/gale/topology"
)

type (
	// query is a function of package queries.
	query[T any] = func(*topology.Builder, queries.Streams) topology.Stream[T]
	// hasher returns the rows that a tuple stands for.
	hasher[T any] = func(T) digest.Digest
)

// appendsRow gives a sink to a query whose tuples are each one final row.
func appendsRow[T any](q query[T], row func(T) digest.Row) adder {
	return checked(q, topology.Stream[T].Shuffle, func(f findings[digest.Digest]) *rowSink[T] { return &rowSink[T]{f, row} })
}

type rowSink[T any] struct {
	findings[digest.Digest]
	row func(T) digest.Row
}

func (s *rowSink[T]) Execute(_ *bolt.SinkCall, v T) error {
	s.own().Add(s.row(v))
	return nil
}

func (s *rowSink[T]) Close() error { return s.Stop(func() digest.Digest { return *s.own() }) }

// appendsRows gives a sink to a query whose tuples are each any number of final rows.
func appendsRows[T any](q query[T], hash hasher[T]) adder {
	return checked(q, topology.Stream[T].Shuffle, func(f findings[digest.Digest]) *rowsSink[T] { return &rowsSink[T]{f, hash} })
}

type rowsSink[T any] struct {
	findings[digest.Digest]
	hash hasher[T]
}

func (s *rowsSink[T]) Execute(_ *bolt.SinkCall, v T) error {
	s.own().Merge(s.hash(v))
	return nil
}

func (s *rowsSink[T]) Close() error { return s.Stop(func() digest.Digest { return *s.own() }) }

// updates gives a sink to a query whose tuples each replace the rows of a key. How many changes a key has depends on
// timing, but the table that they lead to does not.
func updates[T any, K comparable](q query[T], key func(T) K, hash hasher[T]) adder {
	byKey := func(s topology.Stream[T]) topology.Input[T] { return topology.ByKey(s, key) }
	return checked(q, byKey, func(f findings[map[K]digest.Digest]) *tableSink[T, K] { return &tableSink[T, K]{f, key, hash} })
}

type tableSink[T any, K comparable] struct {
	findings[map[K]digest.Digest]
	key  func(T) K
	hash hasher[T]
}

func (s *tableSink[T, K]) Execute(_ *bolt.SinkCall, v T) error {
	table := s.own()
	if *table == nil {
		*table = map[K]digest.Digest{}
	}
	(*table)[s.key(v)] = s.hash(v)
	return nil
}

func (s *tableSink[T, K]) Close() error {
	return s.Stop(func() (all digest.Digest) {
		for _, rows := range *s.own() {
			all.Merge(rows)
		}
		return all
	})
}

// checked adds a query and its sink.
func checked[T, V any, S bolt.Sink[T]](q query[T], group func(topology.Stream[T]) topology.Input[T], newSink func(findings[V]) S) adder {
	return func(b *topology.Builder, in queries.Streams, watch *stopwatch.Watch, _ string) Rows {
		byTask := new([market.Partitions]padded[V])
		topology.AddSink(b, "check", group(q(b, in)), func() S { return newSink(findings[V]{watch.Stopper(), byTask}) }, two)
		return func() (digest.Digest, error) { return watch.Rows(), nil }
	}
}

// findings holds what each task of a sink has found. That outlives the task, so that a resumed run adds to it.
type findings[V any] struct {
	stopwatch.Stopper
	byTask *[market.Partitions]padded[V]
}

func (f *findings[V]) own() *V { return &f.byTask[f.Task.Index].value }

// padded keeps two tasks from writing to one cache line.
type padded[V any] struct {
	value V
	_     [64]byte
}
