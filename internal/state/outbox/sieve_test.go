package outbox

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func collect(into *[]string) *Sieve {
	return NewSieve(func(_ string, data []byte) error { *into = append(*into, string(data)); return nil })
}

// A job numbers its records, and after a rewind goes on from the number that it has committed. One reader hears of
// commits only now and then, and another reads all at the end.
func TestEachRecordCountsOnceThroughAnyRewinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var live, late []string
		var log []held
		var rewinds Rewinds
		var checkpoint uint64
		sieve, generation := collect(&live), uint64(1)
		// ends holds the next record's number as of the end of each epoch. The epoch after those is open.
		ends, next := []int{0}, 0
		for range rapid.IntRange(0, 60).Draw(t, "steps") {
			switch rapid.SampledFrom([]string{"send", "send", "cut", "commit", "die", "drain", "hear"}).Draw(t, "step") {
			case "send":
				v := Value{Data: fmt.Append(nil, next), Epoch: uint64(len(ends))}
				next, log = next+1, append(log, held{v, generation})
				require.NoError(t, sieve.Take(generation, v))
			case "cut":
				ends = append(ends, next)
			case "commit":
				checkpoint = rapid.Uint64Range(checkpoint, uint64(len(ends)-1)).Draw(t, "epoch")
			case "die":
				rewinds = rewinds.With(Rewind{generation, checkpoint})
				generation, ends, next = generation+1, ends[:checkpoint+1], ends[checkpoint]
			case "drain":
				generation, checkpoint, ends = generation+1, uint64(len(ends)), append(ends, next)
			case "hear":
				require.NoError(t, sieve.Settle(checkpoint, rewinds))
				require.Len(t, live, ends[checkpoint])
			}
		}
		var want []string
		for n := range ends[checkpoint] {
			want = append(want, fmt.Sprint(n))
		}
		require.NoError(t, sieve.Settle(checkpoint, rewinds))
		require.Equal(t, want, live)

		sieve = collect(&late)
		require.NoError(t, sieve.Settle(checkpoint, rewinds))
		for _, h := range log {
			require.NoError(t, sieve.Take(h.generation, h.Value))
		}
		require.Equal(t, want, late)
	})
}

// Each try begins at an epoch that an earlier one has reached, makes an epoch's calls and sends a call's values in
// an order of its own, and all but the last die somewhere.
func TestEachResultCountsOnceThroughAnyRepeatedReleases(t *testing.T) {
	const epochs, calls = 3, 2
	rapid.Check(t, func(t *rapid.T) {
		var got, want []string
		values := map[Call][]string{}
		for i := range epochs * calls {
			call := Call{Writer: "w", Epoch: uint64(1 + i/calls), Index: i%calls + EndEpoch}
			for n := range rapid.IntRange(0, 3).Draw(t, "values") {
				values[call] = append(values[call], fmt.Sprint(i, "/", n%2)) // some are equal
			}
			want = append(want, values[call]...)
		}
		sieve, reached := collect(&got), uint64(1)
		for left := rapid.IntRange(0, 3).Draw(t, "deaths"); left >= 0; left-- {
			var sends []Value
			for epoch := rapid.Uint64Range(1, reached).Draw(t, "from"); epoch <= epochs; epoch++ {
				for _, index := range rapid.Permutation([]int{EndEpoch, 0}).Draw(t, "calls") {
					call := Call{"w", epoch, index}
					for part, text := range rapid.Permutation(values[call]).Draw(t, "order") {
						sends = append(sends, Value{Data: []byte(text), Call: call, Part: part, More: part < len(values[call])-1})
					}
				}
			}
			if left > 0 {
				sends = sends[:rapid.IntRange(0, len(sends)).Draw(t, "sent")]
			}
			for _, v := range sends {
				reached = max(reached, v.Call.Epoch)
				require.NoError(t, sieve.Take(1, v))
			}
		}
		require.ElementsMatch(t, want, got)
	})
}

func TestACallWhoseValueWasRefusedCanBeRetried(t *testing.T) {
	refusal := errors.New("not today")
	answers := []error{refusal, nil}
	sieve := NewSieve(func(string, []byte) (err error) {
		err, answers = answers[0], answers[1:]
		return err
	})
	v := Value{Call: Call{Writer: "w", Epoch: 1}}
	require.ErrorIs(t, sieve.Take(1, v), refusal)
	require.NoError(t, sieve.Take(1, v))
	require.NoError(t, sieve.Take(2, v))
	assert.Empty(t, answers)
}

func TestAValueFromBeforeTheRememberedRewindsIsAnError(t *testing.T) {
	var rewinds Rewinds
	for generation := range uint64(maxRewinds + 1) {
		before := slices.Clone(rewinds.Latest)
		next := rewinds.With(Rewind{generation + 1, generation})
		require.Equal(t, before, rewinds.Latest)
		rewinds = next
	}
	require.Len(t, rewinds.With(Rewind{maxRewinds + 2, maxRewinds}).Latest, maxRewinds)

	var got []string
	sieve := collect(&got)
	require.NoError(t, sieve.Settle(maxRewinds, rewinds))
	require.ErrorIs(t, sieve.Take(1, Value{Epoch: 1, Data: []byte("forgotten")}), ErrForgotten)
	require.NoError(t, sieve.Take(1, Value{Data: []byte("unstamped")}))
	require.NoError(t, sieve.Take(2, Value{Epoch: 1, Data: []byte("committed")}))
	require.NoError(t, sieve.Take(2, Value{Epoch: 2, Data: []byte("undone")}))
	assert.Equal(t, []string{"unstamped", "committed"}, got)
}
