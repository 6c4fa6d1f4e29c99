package engine

import (
	"fmt"

	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/state/keyhash"
)

// ReadState adds a copy of the keyed state of a component's tasks in the worker to a map. It is for
// tests, and needs the worker to be at rest. A call that is blocked shows what it has written so far.
func ReadState[K comparable, V any](w *Worker, component string, into map[K]V) error {
	for _, t := range w.local {
		if t.c.Name != component {
			continue
		}
		holder, ok := t.role.(interface {
			withTable(func(table any) error) error
		})
		if !ok || !t.c.Calls.Stateful {
			return fmt.Errorf("%q has no keyed state", component)
		}
		if err := holder.withTable(func(table any) error { return keyed.Copy(into, table) }); err != nil {
			return fmt.Errorf("the state of %q: %w", component, err)
		}
	}
	return nil
}

// CheckState returns an error unless a component has keyed state with the types K and V.
func CheckState[K comparable, V any](p *Program, component string) error {
	i := p.spec.Index(component)
	if i < 0 || !p.spec.Components[i].Calls.Stateful {
		return fmt.Errorf("there is no component %q with keyed state", component)
	}
	if err := keyed.Copy(map[K]V{}, p.parts[i].(interface{ emptyTable() any }).emptyTable()); err != nil {
		return fmt.Errorf("the state of %q: %w", component, err)
	}
	return nil
}

func (b *Bolt[In, Out]) emptyTable() any { return b.State.emptyTable() }

func (k *Keyed[In, Out, K, V]) emptyTable() any { return k.Kind.New(0, keyhash.Groups, 0) }

func (p *pair[In, Out]) withTable(f func(table any) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.memory.begin() // so that keys which have expired are gone
	return f(p.memory.anyTable())
}

func (m *keyedMemory[In, Out, K, V]) anyTable() any { return m.table }
