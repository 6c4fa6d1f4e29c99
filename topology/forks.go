package topology

import (
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/spec"
)

// Race sends each tuple down all the branches, and emits the values of the first branch that ends with every
// call confirmed. The other branches are cancelled, and do not affect the root. The root misses only if all
// branches miss. A branch whose queue is full does not hold up the others: it gets the tuple when it has room,
// if the race is still open. No branch may hold a sink.
//
// See [Join] for what a branch is.
func Race[In, Out any](b *Builder, name string, in Stream[In], branches ...func(Stream[In]) Stream[Out]) Stream[Out] {
	return gather(b, name, spec.Race, in, branches, func(_ In, values [][]Out, winner int) []Out { return values[winner] })
}

// Joined is what [Join] emits for one input tuple: that tuple, and the values that each branch yielded for it.
type Joined[In, L, R any] struct {
	Forked In
	Left   []L
	Right  []R
}

// Join sends each tuple down both branches, and emits it with their values once both have ended. The result has
// the lower of the branches' levels. If one branch misses, the other is cancelled.
//
// A branch is a function that adds bolts. It is given the stream of forked tuples, and returns the stream of its
// results. For one forked tuple it yields zero or more values, and it ends when its bolts are done with all that
// derives from that tuple. It may hold further races and joins, but no bolt with Tick or EndEpoch.
func Join[In, L, R any](b *Builder, name string, in Stream[In], left func(Stream[In]) Stream[L], right func(Stream[In]) Stream[R]) Stream[Joined[In, L, R]] {
	type joined = Joined[In, L, R]
	n := addGate(b, name, spec.Join, in)
	addBranch(b, n, left)
	addBranch(b, n, right)
	n.part = &operator.Gate[In, joined, joined]{
		Collect: []operator.Collector[joined]{
			operator.Collect[joined, L](func(j *joined, v L) { j.Left = append(j.Left, v) }),
			operator.Collect[joined, R](func(j *joined, v R) { j.Right = append(j.Right, v) }),
		},
		Merge: func(forked In, j *joined, _ int) []joined {
			return []joined{{Forked: forked, Left: j.Left, Right: j.Right}}
		},
	}
	return addStream[joined](b, n, spec.MainOutput)
}

// Gathered is what [JoinAll] emits for one input tuple: that tuple, and the values that each branch yielded for
// it.
type Gathered[In, T any] struct {
	Forked In
	// Values holds each branch's values, in the order of the branches.
	Values [][]T
}

// JoinAll is [Join] for any number of branches that yield the same type.
func JoinAll[In, T any](b *Builder, name string, in Stream[In], branches ...func(Stream[In]) Stream[T]) Stream[Gathered[In, T]] {
	return gather(b, name, spec.Join, in, branches, func(forked In, values [][]T, _ int) []Gathered[In, T] {
		return []Gathered[In, T]{{Forked: forked, Values: values}}
	})
}

// gather adds a gate whose branches all yield T.
func gather[In, T, Out any](b *Builder, name string, kind spec.Kind, in Stream[In], branches []func(Stream[In]) Stream[T], merge func(In, [][]T, int) []Out) Stream[Out] {
	n := addGate(b, name, kind, in)
	byBranch := func(values *[][]T) [][]T {
		if *values == nil {
			*values = make([][]T, len(branches))
		}
		return *values
	}
	part := &operator.Gate[In, [][]T, Out]{
		Merge: func(forked In, values *[][]T, winner int) []Out { return merge(forked, byBranch(values), winner) },
	}
	for i, branch := range branches {
		addBranch(b, n, branch)
		part.Collect = append(part.Collect, operator.Collect[[][]T, T](func(values *[][]T, v T) {
			all := byBranch(values)
			all[i] = append(all[i], v)
		}))
	}
	n.part = part
	return addStream[Out](b, n, spec.MainOutput)
}

// addGate adds a gate with a task beside each task of its input, so that forking costs no hop.
func addGate[In any](b *Builder, name string, kind spec.Kind, in Stream[In]) *node {
	n := b.add(name, kind)
	n.Inputs, n.inputs = in.grouped(feed[In]{grouping: spec.Forward}).connect(b, name)
	if in.from != nil {
		n.Parallelism = in.from.Parallelism
	}
	return n
}

func addBranch[In, T any](b *Builder, gate *node, branch func(Stream[In]) Stream[T]) {
	if branch == nil {
		b.fault(NilFunction, gate.Name, "a branch is nil", "give a function")
		return
	}
	index := len(gate.Returns)
	b.within = spec.Branch{Gate: gate.Name, Index: index}
	results := branch(addStream[In](b, gate, spec.BranchOutput(index)))
	b.within = gate.Within
	inputs, wirings := results.grouped(feed[T]{grouping: spec.Return}).connect(b, gate.Name)
	gate.Returns, gate.returns = append(gate.Returns, inputs...), append(gate.returns, wirings...)
}
