package natsspout

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Runs divide a stream at random, and each task stops where it likes. The last run reads to the end.
func TestEachMessageIsEmittedOnceHoweverTheStreamIsDivided(t *testing.T) {
	const end = 60
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var stored cursors
		emitted := map[uint64]int{}
		for run := 6; run >= 0; run-- {
			count := 1 + random.IntN(4)
			unordered := count > 1 && random.IntN(2) == 0
			var next cursors
			for index := range count {
				p := progress{cursor: cursor{share{index, count, unordered}, 1}, earlier: stored}
				if at, ok := stored.start(p.share); ok {
					p.next = at.next
				}
				stop := uint64(end)
				if run > 0 {
					stop = min(end, p.next+random.Uint64N(15))
				}
				for ; p.next < stop; p.next++ {
					if p.owns(&Message{Subject: strconv.FormatUint(p.next%7, 10), Sequence: p.next}) {
						emitted[p.next]++
					}
				}
				next = next.add(p.cursor)
			}
			stored = checkpointAfter(stored, next)
		}
		for sequence := uint64(1); sequence < end; sequence++ {
			require.Equal(t, 1, emitted[sequence], "seed %d, sequence %d", seed, sequence)
		}
	}
}

// checkpointAfter returns a run's cursors, and those of earlier runs that it has not overtaken.
func checkpointAfter(earlier, run cursors) cursors {
	overtaken := earlier.overtaken(run[0].share)
	for _, c := range earlier {
		if !slices.Contains(overtaken, c.share) {
			run = run.add(c)
		}
	}
	return run
}

// Checkpoints depend on these, so they are never changed.
func TestASubjectKeepsItsTask(t *testing.T) {
	for subject, index := range map[string]int{"": 0xef46db3751d8e999 % 7, "a": 0xd24ec4f1a98c6e5b % 7} { // XXH64
		assert.True(t, share{index: index, count: 7}.has(&Message{Subject: subject}), subject)
	}
}

func TestAStoredNoteIsRead(t *testing.T) {
	const stored = `{"created":"2026-01-02T03:04:05Z","seen":"2026-02-02T00:00:00Z","sparse":7,"started_over":true}`
	n, err := parseNote(stored)
	require.NoError(t, err)
	assert.JSONEq(t, stored, n.String())
}

func FuzzAShareHasOneName(f *testing.F) {
	for _, name := range []string{"c", "c-gale-1of2", "c-gale-3of3-unordered", "c-gale-0of2", "c-gale-01of2", "c-gale-1of1", "cc", "-gale-1of2"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if s, ok := parseShare(name, "c"); ok {
			assert.Equal(t, name, s.name("c"))
			assert.True(t, 0 <= s.index && s.index < s.count)
		}
	})
}
