package keyed_test

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/disk"
	"github.com/gale-stream/gale/internal/state/stored"
)

// word is stored in lower case, and not at all if it is "bad".
type word struct{ text string }

func (w word) MarshalBinary() ([]byte, error) {
	if w.text == "bad" {
		return nil, errors.New("no such word")
	}
	return []byte(strings.ToLower(w.text)), nil
}

func (w *word) UnmarshalBinary(b []byte) error { w.text = string(b); return nil }

func TestWhatCannotBeStoredIsNotSet(t *testing.T) {
	store, k := new(rig.Store), empty[word, []word](t, settings{})
	k.state.Set(word{"a"}, []word{{"good"}})
	assert.PanicsWithError(t, `the value of the key ‹"{a}"› cannot be stored: marshalling keyed_test.word: no such word`, func() {
		words, _ := k.state.Peek(word{"a"})
		k.state.Set(word{"a"}, append(words, word{"bad"}))
	})
	assert.PanicsWithError(t, `the key ‹"{bad}"› cannot be stored: marshalling keyed_test.word: no such word`, func() { k.state.Set(word{"bad"}, nil) })
	assert.PanicsWithError(t, `the key ‹"{A}"› cannot be stored: its marshalling methods turn it into ‹"{a}"›`, func() { k.state.Set(word{"A"}, nil) })

	again, err := load[word, []word](t, store, k.save(t, store), settings{})
	require.NoError(t, err)
	assert.Equal(t, map[word][]word{{"a"}: {{"good"}}}, maps.Collect(again.state.All))
}

func TestAValueThatWasSpoiledAfterSetIsNamed(t *testing.T) {
	k, w := empty[int, *word](t, settings{}), &word{"good"}
	k.state.Set(7, w)
	k.Confirm()
	w.text = "bad"
	assert.ErrorContains(t, k.cut(t)(t.Context(), new(rig.Store), new(checkpoint.Piece)), `the value of the key ‹"7"› cannot be stored`)
}

func TestSettingWhatCannotFailAllocatesNothing(t *testing.T) {
	k, v := empty[int, []string](t, settings{}), []string{"a"}
	assert.Zero(t, testing.AllocsPerRun(100, func() { k.state.Set(1, v); k.Confirm() }))

	byWord := empty[word, time.Time](t, settings{})
	assert.Zero(t, testing.AllocsPerRun(100, func() { byWord.state.Set(word{"a"}, time.Now()); byWord.Confirm() }), "a key is vetted once")
}

func TestProtobufMessagesAreState(t *testing.T) {
	store, k, want := new(rig.Store), empty[int, *structpb.Value](t, settings{}), structpb.NewNumberValue(0)
	k.state.Set(1, want)
	copied, _ := k.state.Lookup(1)
	copied.Kind = &structpb.Value_StringValue{StringValue: "\xff"}
	assert.Panics(t, func() { k.state.Set(1, copied) })

	again, err := load[int, *structpb.Value](t, store, k.save(t, store), settings{})
	require.NoError(t, err)
	got, _ := again.state.Peek(1)
	assert.True(t, proto.Equal(want, got))
}

func TestADroppedFieldIsGoneForGood(t *testing.T) { onBoth(t, dropAField) }

func dropAField(t *testing.T, backend *disk.Backend) {
	type (
		both struct{ Kept, Gone int }
		one  struct{ Kept int }
	)
	const keys = 9000 // more than one cut sweeps
	store, k, want := new(rig.Store), empty[int, both](t, settings{}), map[int]both{}
	for key := range keys {
		k.state.Set(key, both{key, 1})
		want[key] = both{Kept: key}
	}
	layers := k.save(t, store)
	_, err := load[int, one](t, store, layers, settings{})
	require.ErrorAs(t, err, new(*stored.LossError))

	thinner, err := load[int, one](t, store, layers, settings{disk: backend, expendable: []string{"Gone"}})
	require.NoError(t, err)
	layers = thinner.save(t, store)
	_, err = load[int, one](t, store, layers, settings{})
	require.NoError(t, err)
	again, err := load[int, both](t, store, layers, settings{})
	require.NoError(t, err)
	assert.True(t, maps.Equal(want, maps.Collect(again.state.All)))
}
