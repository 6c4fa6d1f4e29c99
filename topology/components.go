package topology

import (
	"fmt"
	"io"
	"reflect"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/closure"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/engine/source"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/spout"
)

// AddSpout adds a source, and returns its stream. newSpout is called once for each task, in the worker that runs
// the task. If its result type is an interface or a [bolt.OptionChecker], AddSpout also calls it once.
func AddSpout[T any, S spout.Spout[T]](b *Builder, name string, newSpout func() S, opts ...SpoutOption) Stream[T] {
	n := b.add(name, spec.Spout)
	n.Source.Guarantee, n.Source.Halts = 1, true
	for _, o := range opts {
		o.applyToSpout(&n.Component)
	}
	m := b.checkInstance(n, constructorOf(newSpout))
	n.part = &source.Spout[T]{New: func() spout.Spout[T] { return newSpout() }, Type: m.typ}
	_, named := m.typ.MethodByName("Observe")
	m.check(named, reflect.TypeFor[spout.Observer[T]]())
	_, n.Source.Resumes = m.typ.MethodByName("Resume")
	_, n.Source.Commits = m.typ.MethodByName("Commit")
	n.Source.Halts = n.Source.Halts && n.Source.Rereadable()
	m.check(n.Source.Resumes, reflect.TypeFor[spout.Resumer]())
	m.check(n.Source.Commits, reflect.TypeFor[spout.Committer]())
	if n.Source.Commits && !n.Source.Resumes {
		b.fault(InvalidMethod, name, "it has a Commit method, but no Resume", "add a Resume method")
	}
	n.judgeSpout(m)
	return addStream[T](b, n, spec.MainOutput)
}

// AddBolt adds a bolt, and returns the stream of its main output. newBolt is called once for each task, in the
// worker that runs the task. If its result type is an interface or a [bolt.OptionChecker], AddBolt also calls it
// once.
//
// Every consumer of a stream gets each of its tuples, and a root is finished when all consumers are done with
// it.
func AddBolt[In, Out any, B bolt.Bolt[In, Out]](b *Builder, name string, in Input[In], newBolt func() B, opts ...BoltOption) Stream[Out] {
	return addStream[Out](b, b.addPair(name, spec.Bolt, in.feeds, codeOf[In, Out](constructorOf(newBolt)), opts), spec.MainOutput)
}

// AddSink adds a bolt that emits nothing.
func AddSink[In any, S bolt.Sink[In]](b *Builder, name string, in Input[In], newSink func() S, opts ...BoltOption) {
	code := codeOf[In, bolt.None](constructorOf(newSink))
	code.part.Results = typed.ResultsOf[In]()
	b.addPair(name, spec.Sink, in.feeds, code, opts)
}

// constructor is a component's constructor, with the type of its instances hidden.
type constructor struct {
	// call is nil if the user's function is, and typ is the type that this returns.
	call func() any
	typ  reflect.Type
	// marked is what [closure.Marked] says of that function.
	marked bool
}

//go:noinline
func constructorOf[I any](f func() I) constructor {
	c := constructor{typ: reflect.TypeFor[I](), marked: closure.Marked(f)}
	if f != nil {
		c.call = func() any { return f() }
	}
	return c
}

// boltCode is the code of a bolt or sink, with its types hidden.
type boltCode struct {
	constructor constructor
	part        *operator.Bolt
	// These are the interfaces of its optional methods.
	ticker, ender, withheldHandler reflect.Type
}

//go:noinline
func codeOf[In, Out any](c constructor) boltCode {
	return boltCode{
		constructor: c, part: &operator.Bolt{Types: typed.Of[In, Out](), New: c.call},
		ticker: reflect.TypeFor[bolt.Ticker[Out]](), ender: reflect.TypeFor[bolt.EpochEnder[Out]](), withheldHandler: reflect.TypeFor[bolt.WithheldHandler[In]](),
	}
}

// addPair adds a bolt or sink.
func (b *Builder) addPair(name string, kind spec.Kind, in []feed, code boltCode, opts []BoltOption) *node {
	n := b.add(name, kind)
	n.Calls.HangAfter = defaultHangAfter
	for _, o := range opts {
		o.applyToBolt(&n.Component)
	}
	n.part = code.part
	tables := n.Inputs // from its options
	n.Inputs, n.inputs = b.connect(in, name)
	n.Calls.RevisedBy = b.firstReviser(n.Inputs, map[string]bool{})
	b.connectTables(n, tables)

	m := b.checkInstance(n, code.constructor)
	_, ticks := m.typ.MethodByName("Tick")
	_, ends := m.typ.MethodByName("EndEpoch")
	_, withholds := m.typ.MethodByName("Withheld")
	_, n.Calls.Timers = m.typ.MethodByName("OnTimer")
	n.methods = m
	m.check(ends, code.ender)
	m.check(withholds, code.withheldHandler)
	m.check(ticks, code.ticker)
	n.judgeBolt(m, code.constructor.marked)
	n.Calls.Gathers = ticks || ends || n.Calls.Timers || m.typ.Kind() == reflect.Interface
	n.onlyTicks, n.Calls.HandlesWithheld = ticks && !ends, withholds
	switch {
	case ticks && n.Calls.Tick == 0:
		b.fault(InvalidMethod, name, "it has a Tick method, but no period", "add TickEvery")
	case !ticks && n.Calls.Tick != 0 && m.typ.Kind() != reflect.Interface:
		b.fault(InvalidMethod, name, "it has TickEvery, but no Tick method", "add the method, or remove the option")
	}
	if ends && b.within != (spec.Branch{}) {
		b.fault(InvalidBranch, name, "it has EndEpoch inside a race, join or gather, where every result must come from one input tuple", "move it out of the branch")
	}
	return n
}

// methods checks the optional methods of a component's type. A method with the right name and the wrong
// signature would otherwise never be called.
type methods struct {
	b    *Builder
	name string
	typ  reflect.Type
	// instance is set if one had to be made.
	instance any
}

func (b *Builder) checkInstance(n *node, c constructor) methods {
	if c.call == nil {
		b.fault(NilFunction, n.Name, "its constructor is nil", "give a function that makes one instance")
	}
	m := methods{b: b, name: n.Name, typ: c.typ}
	_, checks := m.typ.MethodByName("CheckOptions")
	m.check(checks, reflect.TypeFor[bolt.OptionChecker]())
	checksMoves := m.typ.Implements(reflect.TypeFor[bolt.MoveChecker]())
	if c.call != nil && (checks || checksMoves || m.typ.Kind() == reflect.Interface) {
		err := guard.Call(func() error {
			if instance := c.call(); instance != nil {
				m.typ, m.instance = reflect.TypeOf(instance), instance
				for _, f := range task.Refusals(&n.Component, instance) {
					b.fault(Refused, f.Component, f.Problem, f.Remedy)
				}
			}
			return nil
		})
		if err != nil && (checks || m.instance != nil) { // any other constructor may work only in a worker
			b.fault(Refused, n.Name, "checking its options: "+err.Error(), "fix its constructor or CheckOptions")
		}
	}
	_, opens := m.typ.MethodByName("Open")
	_, closes := m.typ.MethodByName("Close")
	m.check(opens, reflect.TypeFor[bolt.Opener]())
	m.check(closes, reflect.TypeFor[io.Closer]())
	if pointer := reflect.PointerTo(m.typ); pointer.NumMethod() > m.typ.NumMethod() {
		if optionalMethods(pointer) > optionalMethods(m.typ) {
			b.fault(InvalidMethod, n.Name, fmt.Sprintf("some methods of %v need a pointer, and would never be called", m.typ),
				fmt.Sprintf("have the constructor return %v", pointer))
		}
	}
	return m
}

// optionalMethods counts the methods of t that Gale would call. The names are constants, or the linker
// would have to keep every method of every type.
func optionalMethods(t reflect.Type) (n int) {
	count := func(_ reflect.Method, found bool) {
		if found {
			n++
		}
	}
	count(t.MethodByName("Open"))
	count(t.MethodByName("Close"))
	count(t.MethodByName("Observe"))
	count(t.MethodByName("Resume"))
	count(t.MethodByName("Commit"))
	count(t.MethodByName("Tick"))
	count(t.MethodByName("EndEpoch"))
	count(t.MethodByName("OnTimer"))
	count(t.MethodByName("Withheld"))
	count(t.MethodByName("CheckOptions"))
	if t.Implements(reflect.TypeFor[spout.Listener]()) { // any other Listen is the type's own affair
		n++
	}
	return n
}

func (m methods) check(named bool, want reflect.Type) {
	if named && !m.typ.Implements(want) {
		m.b.fault(InvalidMethod, m.name, fmt.Sprintf("a method of %v has the wrong signature for %v", m.typ, want), "give it that interface's signature")
	}
}
