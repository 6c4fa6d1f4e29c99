package operator

import (
	"context"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/state/keyhash"
)

// InMemory is the [State] that keeps keys of type K and values of type V in a [keyed.Table].
type InMemory[In, Out any, K comparable, V any] struct {
	Kind keyed.Kind[K, V]
	New  func(*bolt.State[K, V]) bolt.Bolt[In, Out]
}

// Open is part of [State].
func (s *InMemory[In, Out, K, V]) Open(t *task.Task) Backend[In, Out] {
	m := &memory[In, Out, K, V]{state: s, task: t}
	m.clear()
	return m
}

// Fits is part of [State].
func (s *InMemory[In, Out, K, V]) Fits(into any) error {
	return s.Kind.New(0, keyhash.Groups, 0).CopyTo(into)
}

// memory is the [Backend] of an [InMemory].
type memory[In, Out any, K comparable, V any] struct {
	state  *InMemory[In, Out, K, V]
	task   *task.Task
	table  *keyed.Table[K, V]
	handle *keyed.Handle[K, V]
	call   *int32 // nil while it is not bound
	// chain belongs to the saver once the worker has started.
	chain keyed.Chain
}

func (m *memory[In, Out, K, V]) clear() {
	c, index := m.task.Component, m.task.Index
	first, end := keyhash.Range(index, c.Parallelism)
	if c.Inputs[0].Grouping == spec.Global {
		first, end = min(index, 1)*keyhash.Groups, keyhash.Groups
	}
	m.table = m.state.Kind.New(first, end, c.Calls.Expiry)
}

func (m *memory[In, Out, K, V]) NewBolt() bolt.Bolt[In, Out] {
	m.handle = new(keyed.Handle[K, V])
	return m.state.New((*bolt.State[K, V])(m.handle))
}

func (m *memory[In, Out, K, V]) Bind(call *int32) {
	m.call = call
	m.handle.Bind(m.table, call)
}

func (m *memory[In, Out, K, V]) Unbind() {
	if m.call != nil {
		m.call = nil
		m.handle.Bind(nil, nil)
	}
}

func (m *memory[In, Out, K, V]) Begin() {
	if m.task.Component.Calls.Expiry > 0 {
		m.table.SetTime(m.task.Env.Clock.HostTime())
	}
}

func (m *memory[In, Out, K, V]) Undo(call int32)       { m.table.Undo(call) }
func (m *memory[In, Out, K, V]) Written() bool         { return m.table.Written() }
func (m *memory[In, Out, K, V]) CopyTo(into any) error { return m.table.CopyTo(into) }

func (m *memory[In, Out, K, V]) Confirm() int {
	m.table.Confirm()
	return m.table.Len()
}

func (m *memory[In, Out, K, V]) EndEpoch() {
	if m.task.Env.Saver.Store == nil {
		m.table.Discard()
	}
	m.Begin()
	m.table.Expire()
}

func (m *memory[In, Out, K, V]) Snapshot(s *recovery.Snapshot) {
	cut := m.table.Cut()
	s.Store = func(ctx context.Context, store checkpoint.Store, p *checkpoint.Piece) (err error) {
		if cut != nil {
			err = cut.Store(ctx, store, s.Epoch, &m.chain)
		}
		p.Layers = m.chain.Layers
		return err
	}
}

func (m *memory[In, Out, K, V]) Load(ctx context.Context, all *checkpoint.Piece, expendable []string) (err error) {
	m.clear()
	if m.call != nil {
		m.Bind(m.call)
	}
	m.table.SetTime(m.task.Env.Clock.HostTime())
	m.chain, err = m.table.Load(ctx, m.task.Env.Saver.Store, all.Layers, expendable)
	return err
}
