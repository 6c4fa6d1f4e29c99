package topology

import (
	gates "github.com/gale-stream/gale/internal/engine/gate"
	"github.com/gale-stream/gale/internal/spec"
)

// Race sends each tuple down all the branches, and emits the values of the first branch that ends with every
// call confirmed. The other branches are cancelled, and do not affect the root. The root misses only if all
// branches miss. A branch whose queue is full does not hold up the others: it gets the tuple when it has room,
// if the race is still open. No branch may hold a sink.
//
// See [Join] for what a branch is.
func Race[In, Out any](b *Builder, name string, in Stream[In], branches ...func(Stream[In]) Stream[Out]) Stream[Out] {
	return forkAll(b, addGate(b, name, spec.Race, in), branches, func(all *Gathered[In, Out], answered func(int) bool) []Out {
		winner := 0
		for !answered(winner) {
			winner++
		}
		return all.Values[winner]
	})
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
// derives from that tuple. It may hold further races, joins and gathers, but no bolt with Tick or EndEpoch.
func Join[In, L, R any](b *Builder, name string, in Stream[In], left func(Stream[In]) Stream[L], right func(Stream[In]) Stream[R]) Stream[Joined[In, L, R]] {
	type joined = Joined[In, L, R]
	n := addGate(b, name, spec.Join, in)
	addBranch(b, n, left)
	addBranch(b, n, right)
	n.part = &gates.Gate[In, In, joined, joined]{
		Start: func(forked In) (joined, int) { return joined{Forked: forked}, 2 },
		Item:  func(j *joined, _ int) In { return j.Forked },
		Collect: []gates.Collector[joined]{
			gates.Collect[joined, L](func(j *joined, _ int, v L) { j.Left = append(j.Left, v) }),
			gates.Collect[joined, R](func(j *joined, _ int, v R) { j.Right = append(j.Right, v) }),
		},
		Merge: unchanged[joined],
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
	return forkAll(b, addGate(b, name, spec.Join, in), branches, unchanged[Gathered[In, T]])
}

// JoinEach is [GatherEach] that waits for all items, and misses if any does. The result has the lowest of their levels.
func JoinEach[In, Item, T any](b *Builder, name string, in Stream[In], items func(In) []Item, branch func(Stream[Item]) Stream[T]) Stream[ItemAnswers[In, Item, T]] {
	return forkEach(b, addGate(b, name, spec.Join, in), items, branch)
}

// Answers is what [Gather] emits for one input tuple.
type Answers[In, T any] struct {
	Forked In
	// Values holds each branch's values, in the order of the branches. A branch that was left out has none.
	Values [][]T
	// Answered says which branches ended in time with every call confirmed. Such a branch may have yielded no value.
	Answered []bool
}

// Gather sends each tuple down all the branches, and emits it with the values of those that have answered when its
// budget ends. That is when what follows the gather just has time to meet the tuple's deadline. It emits sooner if all
// branches have ended, and without a deadline it waits for that. The remaining branches are cancelled.
//
// The result's level is the tuple's level times the mean of the branches' own levels, in which a branch that failed or
// was left out counts as 0. The gather needs answers from atLeast branches, and a level that meets the spout's
// [Guarantee], which must therefore be below 1. If it lacks either at the end of its budget, it waits on until it has
// both. It misses as soon as it can no longer get them.
//
// A branch whose queue is full does not hold up the others. No branch may hold a sink. See [Join] for what a branch is.
func Gather[In, T any](b *Builder, name string, in Stream[In], atLeast int, branches ...func(Stream[In]) Stream[T]) Stream[Answers[In, T]] {
	n := addGate(b, name, spec.Gather, in)
	n.AtLeast = atLeast
	return forkAll(b, n, branches, func(all *Gathered[In, T], answered func(int) bool) []Answers[In, T] {
		return []Answers[In, T]{{Forked: all.Forked, Values: all.Values, Answered: keepAnswered(all.Values, answered)}}
	})
}

// ItemAnswers is what [GatherEach] and [JoinEach] emit for one input tuple.
type ItemAnswers[In, Item, T any] struct {
	Forked In
	// Items is the tuple's list. Values and Answered are parallel to it, and are as in [Answers].
	Items    []Item
	Values   [][]T
	Answered []bool
}

// GatherEach is [Gather] over a list that is known only for each tuple. It sends each item down the one branch, and each
// item counts as a branch does for Gather. items must be quick, and safe for concurrent use, and its list must not
// change afterwards.
//
// A tuple fails if its list has fewer than atLeast items, or more than 4,096. With atLeast 0, an empty list is emitted
// at once, and does not lower the level.
func GatherEach[In, Item, T any](b *Builder, name string, in Stream[In], atLeast int, items func(In) []Item, branch func(Stream[Item]) Stream[T]) Stream[ItemAnswers[In, Item, T]] {
	n := addGate(b, name, spec.Gather, in)
	n.AtLeast = atLeast
	return forkEach(b, n, items, branch)
}

// forkAll gives a gate branches that all yield T.
func forkAll[In, T, Out any](b *Builder, gate *node, branches []func(Stream[In]) Stream[T], merge func(*Gathered[In, T], func(int) bool) []Out) Stream[Out] {
	type all = Gathered[In, T]
	n := len(branches)
	part := &gates.Gate[In, In, all, Out]{
		Start: func(forked In) (all, int) { return all{Forked: forked, Values: make([][]T, n)}, n },
		Item:  func(a *all, _ int) In { return a.Forked },
		Merge: merge,
	}
	for _, branch := range branches {
		addBranch(b, gate, branch)
		part.Collect = append(part.Collect, gates.Collect[all, T](func(a *all, i int, v T) { a.Values[i] = append(a.Values[i], v) }))
	}
	gate.part = part
	return addStream[Out](b, gate, spec.MainOutput)
}

// forkEach gives a gate one branch, for the items of a list.
func forkEach[In, Item, T any](b *Builder, gate *node, items func(In) []Item, branch func(Stream[Item]) Stream[T]) Stream[ItemAnswers[In, Item, T]] {
	type all = ItemAnswers[In, Item, T]
	if items == nil {
		b.fault(NilFunction, gate.Name, "the function that lists its items is nil", "give a function")
	}
	gate.Each = true
	addBranch(b, gate, branch)
	gate.part = &gates.Gate[In, Item, all, all]{
		Start: func(forked In) (all, int) {
			list := items(forked)
			return all{Forked: forked, Items: list, Values: make([][]T, min(len(list), spec.MaxItems))}, len(list)
		},
		Item:    func(a *all, i int) Item { return a.Items[i] },
		Collect: []gates.Collector[all]{gates.Collect[all, T](func(a *all, i int, v T) { a.Values[i] = append(a.Values[i], v) })},
		Merge: func(a *all, answered func(int) bool) []all {
			a.Answered = keepAnswered(a.Values, answered)
			return []all{*a}
		},
	}
	return addStream[all](b, gate, spec.MainOutput)
}

func unchanged[Acc any](values *Acc, _ func(int) bool) []Acc { return []Acc{*values} }

// keepAnswered drops the values of the branches that have not answered, and returns which have.
func keepAnswered[T any](values [][]T, answered func(int) bool) []bool {
	kept := make([]bool, len(values))
	for i := range values {
		kept[i] = answered(i)
		if !kept[i] {
			values[i] = nil
		}
	}
	return kept
}

// addGate adds a gate with a task beside each task of its input, so that forking costs no hop.
func addGate[In any](b *Builder, name string, kind spec.Kind, in Stream[In]) *node {
	n := b.add(name, kind)
	n.Inputs, n.inputs = b.connect(grouped(in.stream, spec.Forward), name)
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
	inputs, wirings := b.connect(grouped(results.stream, spec.Return), gate.Name)
	gate.Returns, gate.returns = append(gate.Returns, inputs...), append(gate.returns, wirings...)
}
