package window

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/state/stored"
)

type sides = Joined[string, int]

// storedJoin is what each join.cbor in testdata holds. Those files are never rewritten: they stand for
// what is on users' disks.
var storedJoin = open[sides]{
	Older:  []pane[sides]{{Start: 1e9, End: 2e9, Tuples: 2, First: 5, Value: sides{Left: []string{"a"}, Right: []int{1}}}},
	Recent: []pane[sides]{{Start: 2e9, End: 3e9, Tuples: 3, First: 6, Value: sides{Left: []string{"b"}, Right: []int{2, 3}}}},
	Newest: pane[sides]{Start: 3e9, End: 4e9, Tuples: 4, First: 7, Value: sides{Left: []string{"c", "d"}, Right: []int{4, 5}}},
	Due:    2e9,
	Seen:   9,
}

func TestStoredWindowsOpenAndClose(t *testing.T) {
	var got open[sides]
	for _, format := range []string{"format1", "format2"} {
		data, err := os.ReadFile("testdata/" + format + "/join.cbor")
		require.NoError(t, err)
		got = open[sides]{}
		require.NoError(t, stored.Decode(data, &got))
		require.Equal(t, storedJoin, got)
	}

	k := keeper[int, Either[string, int], sides]{
		Shape: Tumbling(time.Second), fold: joining[string, int](), state: &memory[open[sides]]{values: map[int]open[sides]{1: got}},
	}
	k.load()
	k.advance(time.Unix(2, 0).UnixNano())
	want := Result[int, sides]{Key: 1, Start: time.Unix(1, 0).UTC(), End: time.Unix(2, 0).UTC(), Tuples: 2, Value: storedJoin.Older[0].Value}
	assert.Equal(t, []closing[int, sides]{{Result: want, first: 5}}, k.close(false))
}
