package core

import (
	"reflect"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

func TestNextChangesNothingUnderFaults(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m := mix{supervisors: 4, topologies: 2, workers: 2, tasks: 3, rounds: 12, requests: 1, fault: 0.02, failOver: 0.05, pure: true}
		m.movable = rapid.Bool().Draw(t, "movable")
		play(t, m, rapid.Uint64().Draw(t, "seed"))
	})
}

func TestNextChangesNothingWhileItMeasuresAndMoves(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		f := newSimulation(t, allClasses...)
		f.checkPurity()
		f.submit(pipeline("job", 2))
		f.disturb(t)
		f.run(4 * time.Second)
	})
}

func TestNextChangesNothingWhenItRetriesASuppressedCommand(t *testing.T) {
	f := newSimulation(t, "cpu")
	f.checkPurity()
	f.view.Suppress(KeyOf(state.Assign{Step: state.Step{ID: "job"}}))
	f.submit(pipeline("job", 1))
	f.run((retryEvery - 1) * control.Period)
	require.Zero(t, f.job().Generation)
	f.run(control.Period)
	require.EqualValues(t, 1, f.job().Generation)
	require.Empty(t, f.view.suppressed)
}

// checkPurity has the node compare the arguments of each call of Next with deep copies from before it.
func (n *node) checkPurity() {
	n.next = func(s *state.Cluster, v *View, now time.Time) Plan {
		stateBefore, viewBefore := deepCopy(s), deepCopy(v)
		plan := Next(s, v, now)
		require.Equal(n.t, stateBefore, s, "Next has changed the state")
		require.Equal(n.t, viewBefore, v, "Next has changed the view")
		return plan
	}
}

// deepCopy returns a copy that shares no memory with v, which must have no cycles and no interfaces.
func deepCopy[T any](v T) T {
	detach(reflect.ValueOf(&v).Elem())
	return v
}

// detach replaces all that an addressable value refers to by copies, in unexported fields too.
func detach(v reflect.Value) {
	copyOf := func(v reflect.Value) reflect.Value {
		c := reflect.New(v.Type()).Elem()
		c.Set(v)
		detach(c)
		return c
	}
	switch kind := v.Kind(); {
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for _, field := range v.Fields() {
			detach(reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem())
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			detach(v.Index(i))
		}
	case kind == reflect.Pointer && !v.IsNil():
		v.Set(copyOf(v.Elem()).Addr())
	case kind == reflect.Slice && !v.IsNil():
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			detach(v.Index(i))
		}
	case kind == reflect.Map && !v.IsNil():
		m := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			m.SetMapIndex(key, copyOf(value))
		}
		v.Set(m)
	}
}
