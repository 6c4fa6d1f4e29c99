package keyed_test

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/disk"
	"github.com/gale-stream/gale/internal/state/keyed"
)

type basket struct {
	Total, Unsent int
	Items         []int
	Seen          map[int]bool
	Next          *basket
	Dirty         bool
	Due           time.Time
}

// shop is a task with every kind of state.
type shop struct {
	*task[int, basket]
	queue *keyed.Lists[int, int]
	notes *keyed.Maps[int, int, int]
}

func openShop(t *testing.T, backend *disk.Backend) shop {
	k := open[int, basket](t, settings{disk: backend})
	return shop{k, keyed.NewLists[int](k.all, "queue"), keyed.NewMaps[int, int](k.all, "notes")}
}

func (s shop) edit(change func(*basket)) {
	b, _ := s.state.Lookup(1)
	change(&b)
	s.state.Set(1, b)
}

func TestAKeyIsDroppedWholeIfACallThatEmittedHasTakenSomethingOutOfIt(t *testing.T) {
	const keys = 40
	cases := map[string]struct {
		call  func(shop)
		spent bool
	}{
		"deleted":             {func(s shop) { s.state.Delete(1) }, true},
		"deleted and set":     {func(s shop) { s.state.Delete(1); s.state.Set(1, basket{Total: 9}) }, true},
		"a number reset":      {func(s shop) { s.edit(func(b *basket) { b.Total = 0 }) }, true},
		"a slice shortened":   {func(s shop) { s.edit(func(b *basket) { b.Items = b.Items[1:] }) }, true},
		"a pointer reset":     {func(s shop) { s.edit(func(b *basket) { b.Next = nil }) }, true},
		"an element dropped":  {func(s shop) { s.queue.DropFirst(1, 1) }, true},
		"a map's entry taken": {func(s shop) { s.notes.Delete(1, 7) }, true},
		"a map cleared in place": {func(s shop) {
			s.state.Update(1, func(b *basket) { b.Total++ })
			s.state.Update(1, func(b *basket) { clear(b.Seen) })
		}, true},
		"grown": {func(s shop) {
			s.edit(func(b *basket) { b.Total, b.Items = 6, append(b.Items, 3) })
			s.queue.Append(1, 2)
		}, false},
		"a flag and time reset": {func(s shop) { s.edit(func(b *basket) { b.Dirty, b.Due = false, time.Time{} }) }, false},
		"a timer cancelled":     {func(s shop) { s.all.CancelTimer(1, keyed.EventTime, 1) }, false},
		"only newer data":       {func(s shop) { s.edit(func(b *basket) { b.Unsent = 1 }); s.edit(func(b *basket) { b.Unsent = 0 }) }, false},
		"only a newer entry":    {func(s shop) { s.notes.Set(1, 8, 1); s.notes.Delete(1, 8) }, false},
		"undone":                {func(s shop) { s.state.Delete(1); s.Undo(0) }, false},
		"with no output":        {func(s shop) { s.call = 1; s.state.Delete(1) }, false},
	}
	onBoth(t, func(t *testing.T, backend *disk.Backend) {
		for name, c := range cases {
			store, dead, heir := new(rig.Store), openShop(t, backend), openShop(t, backend)
			for key := range keys {
				dead.state.Set(key, basket{Total: 5, Items: []int{1, 2}, Seen: map[int]bool{1: true}, Next: &basket{}, Dirty: true, Due: time.Unix(9, 0)})
				dead.queue.Append(key, 1)
				dead.notes.Set(key, 7, 1)
				dead.all.SetTimer(key, keyed.EventTime, int64(key))
			}
			require.NoError(t, heir.load(store, dead.save(t, store)))

			c.call(dead)
			marks := map[uint64]bool{}
			for _, mark := range dead.Spent(nil, func(call int32) bool { return call == 0 }) {
				marks[mark] = true
			}
			dropped, err := heir.DropSpent(marks, false)
			require.NoError(t, err)
			require.Equal(t, c.spent, dropped, name)

			left := 1
			if c.spent {
				left = 0
			}
			timers := 0
			for _, _, ok := heir.all.TakeTimer(keyed.EventTime, keys); ok; _, _, ok = heir.all.TakeTimer(keyed.EventTime, keys) {
				timers++
			}
			heir.confirm(t)
			assert.Equal(t, []int{keys - 1 + left, keys - 1 + left, left, left}, []int{heir.Len(), timers, heir.queue.Len(1), heir.notes.Len(1)}, name)

			dropped, err = heir.DropSpent(nil, true)
			require.NoError(t, err)
			assert.True(t, dropped)
			assert.Empty(t, maps.Collect(heir.state.All), name)
		}
	})
}
