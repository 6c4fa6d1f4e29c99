package keyed_test

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/disk/disktest"
	"github.com/gale-stream/gale/internal/state/keyed"
	"github.com/gale-stream/gale/internal/state/keyhash"
)

type (
	tally = map[int]int
	cell  struct{ key, entry int }
	alarm struct {
		at  int64
		key int
	}
)

// naive is all kinds of state in plain maps. It is undone by keeping a copy.
type naive struct {
	values map[int]tally
	cells  map[cell]int
	lists  map[int][]int
	alarms map[alarm]bool
}

func (n naive) clone() naive {
	c := naive{map[int]tally{}, maps.Clone(n.cells), map[int][]int{}, maps.Clone(n.alarms)}
	for key, v := range n.values {
		c.values[key] = maps.Clone(v)
	}
	for key, list := range n.lists {
		c.lists[key] = slices.Clone(list)
	}
	return c
}

// full is a task with all kinds of state.
type full struct {
	*task[int, tally]
	cells *keyed.Maps[int, int, int]
	lists *keyed.Lists[int, int]
}

// bolt is the tasks of one bolt, beside its model.
type bolt struct {
	t     *rapid.T
	store rig.Store
	// standby holds the tasks of the next version, if there is one.
	tasks, standby []full
	model          naive
	// unstored holds cuts that are stored only later, as a saver that is behind would.
	unstored []func(context.Context, checkpoint.Store, *checkpoint.Piece) error
}

const modelKeys = 6

var hashInt, _ = keyhash.For[int]()

func (b *bolt) owner(key int) full { return b.tasks[keyhash.Task(hashInt(key), len(b.tasks))] }

// newTasks returns any number of tasks, in memory or on disk, whose rounds may take many cuts.
func newTasks(t *rapid.T, s settings) (tasks []full) {
	s.tasks = rapid.IntRange(1, 3).Draw(t, "tasks")
	if cache := rapid.SampledFrom([]int64{0, 1, 1 << 10, 1 << 20}).Draw(t, "cache"); cache > 0 {
		s.disk = disktest.New(cache, nil)
	}
	for ; s.index < s.tasks; s.index++ {
		k := open[int, tally](t, s)
		if rapid.IntRange(0, 3).Draw(t, "rounds") > 0 {
			k.LengthenRounds()
		}
		tasks = append(tasks, full{k, keyed.NewMaps[int, int](k.all, "cells"), keyed.NewLists[int](k.all, "lists")})
	}
	return tasks
}

// restart loads a checkpoint into new tasks.
func (b *bolt) restart(from checkpoint.Piece) {
	b.tasks = newTasks(b.t, settings{})
	for _, k := range b.tasks {
		require.NoError(b.t, k.load(&b.store, from))
	}
}

// follow has the tasks that stand by load a checkpoint, of which some chunks may have been swept.
func (b *bolt) follow(from checkpoint.Piece, swept bool) {
	if b.standby == nil {
		b.standby = newTasks(b.t, settings{})
	}
	for _, k := range b.standby {
		k.follow(b.t, &b.store, from, swept)
	}
}

// handOver puts the tasks that stand by in the place of the others.
func (b *bolt) handOver() {
	for _, k := range b.tasks {
		k.brief = true
	}
	b.follow(b.save(), false)
	b.tasks, b.standby = b.standby, nil
}

func (b *bolt) cut() {
	for _, k := range b.tasks {
		b.unstored = append(b.unstored, k.cut(b.t))
	}
}

func (b *bolt) save() (all checkpoint.Piece) {
	b.cut()
	for i, store := range b.unstored {
		if i == len(b.unstored)-len(b.tasks) {
			all = checkpoint.Piece{}
		}
		require.NoError(b.t, store(context.Background(), &b.store, &all))
	}
	b.unstored = nil
	return all
}

// change makes one change to a key, in the task and in the model.
func (b *bolt) change(k full, key int) {
	m, n := b.model, rapid.IntRange(0, 4).Draw(b.t, "n")
	switch rapid.IntRange(0, 14).Draw(b.t, "change") {
	case 0:
		k.state.Set(key, tally{n: 1})
		m.values[key] = tally{n: 1}
	case 1:
		k.state.Delete(key)
		delete(m.values, key)
	case 2, 3, 4:
		count := func(v *tally) {
			if *v == nil {
				*v = tally{}
			}
			(*v)[n]++
		}
		v := m.values[key]
		for range rapid.SampledFrom([]int{1, 1, 1, 40}).Draw(b.t, "times") { // more than a journal has room for
			k.state.Update(key, count)
			count(&v)
		}
		m.values[key] = v
	case 5, 6:
		k.cells.Update(key, n, func(e *int) { *e++ })
		m.cells[cell{key, n}]++
	case 7:
		k.cells.Delete(key, n)
		delete(m.cells, cell{key, n})
	case 8:
		k.cells.Clear(key)
		maps.DeleteFunc(m.cells, func(c cell, _ int) bool { return c.key == key })
	case 9, 10:
		k.lists.Append(key, n)
		m.lists[key] = append(m.lists[key], n)
	case 11:
		k.lists.DropFirst(key, n)
		m.lists[key] = m.lists[key][min(n, len(m.lists[key])):]
	case 12, 13:
		k.all.SetTimer(key, keyed.EventTime, int64(n-2))
		m.alarms[alarm{int64(n - 2), key}] = true
	case 14:
		k.all.CancelTimer(key, keyed.EventTime, int64(n-2))
		delete(m.alarms, alarm{int64(n - 2), key})
	}
}

// stride makes some calls on one key, of which the last few may fail.
func (b *bolt) stride() {
	key := rapid.IntRange(0, modelKeys-1).Draw(b.t, "key")
	k, calls := b.owner(key), rapid.Int32Range(1, 4).Draw(b.t, "calls")
	failed, kept := rapid.Int32Range(0, 2*calls).Draw(b.t, "failed"), b.model
	for k.call = range calls {
		if k.call == failed {
			b.model = b.model.clone()
		}
		b.change(k, key)
		b.change(k, key)
	}
	k.Undo(failed)
	k.confirm(b.t)
	b.model = kept
}

func (b *bolt) fire(until int64) {
	var fired []alarm
	for _, k := range b.tasks {
		var own []alarm
		for key, at, ok := k.all.TakeTimer(keyed.EventTime, until); ok; key, at, ok = k.all.TakeTimer(keyed.EventTime, until) {
			own = append(own, alarm{at, key})
			k.all.Fired()
			k.confirm(b.t)
		}
		require.True(b.t, slices.IsSortedFunc(own, func(a, b alarm) int { return cmp.Compare(a.at, b.at) }), "%v", own)
		next, left := k.NextTimer(keyed.EventTime)
		require.True(b.t, !left || next > until)
		fired = append(fired, own...)
	}
	due := slices.DeleteFunc(slices.Collect(maps.Keys(b.model.alarms)), func(a alarm) bool { return a.at > until })
	require.ElementsMatch(b.t, due, fired)
	maps.DeleteFunc(b.model.alarms, func(a alarm, _ bool) bool { return a.at <= until })
}

func (b *bolt) check() {
	values, cells, keys := map[int]tally{}, map[cell]int{}, 0
	for _, k := range b.tasks {
		maps.Insert(values, k.state.All)
		keys += k.Len()
	}
	require.Equal(b.t, b.model.values, values)
	require.Len(b.t, values, keys)
	for key := range modelKeys {
		k, entries, list := b.owner(key), 0, []int{}
		k.cells.All(key, func(entry, e int) bool { cells[cell{key, entry}], entries = e, entries+1; return true })
		k.lists.All(key, func(e int) bool { list = append(list, e); return true })
		require.Equal(b.t, entries, k.cells.Len(key))
		require.Equal(b.t, append([]int{}, b.model.lists[key]...), list)
		require.Len(b.t, list, k.lists.Len(key))
		k.confirm(b.t)
	}
	require.Equal(b.t, b.model.cells, cells)
}

func TestStateFollowsANaiveModelThroughUndoingRescalingHandOversAndChangesOfBackEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := &bolt{t: t, model: naive{map[int]tally{}, map[cell]int{}, map[int][]int{}, map[alarm]bool{}}}
		b.restart(checkpoint.Piece{})
		for range rapid.IntRange(20, 80).Draw(t, "steps") {
			switch rapid.IntRange(0, 17).Draw(t, "step") {
			case 0:
				b.restart(b.save())
			case 1:
				b.cut()
			case 2:
				b.fire(rapid.Int64Range(-3, 2).Draw(t, "until"))
			case 3:
				b.check()
			case 4, 5, 6, 7:
				b.follow(b.save(), rapid.IntRange(0, 3).Draw(t, "swept") == 0)
			case 8:
				b.handOver()
			default:
				b.stride()
			}
		}
		b.check()
		b.handOver()
		b.check()
		b.restart(b.save())
		b.check()
		b.fire(math.MaxInt64)
	})
}
