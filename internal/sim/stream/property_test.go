package stream

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

// sketch writes a random scenario.
type sketch struct {
	*rapid.T
	lines []string
	names int
}

func (s *sketch) pick(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(s.T, "choice")
}

// grow adds a bolt or a gate that reads the given stream, and returns the stream that it emits.
func (s *sketch) grow(from string, depth int) string {
	s.names++
	name := fmt.Sprint("c", s.names)
	if kind := s.pick("bolt", "bolt", "race", "join"); kind != "bolt" && depth < 2 {
		at := len(s.lines)
		s.lines = append(s.lines, "")
		left, right := s.grow(name+", branch: 0", depth+1), name+", branch: 1"
		if s.pick("empty", "bolt", "bolt") == "bolt" {
			right = s.grow(right, depth+1)
		}
		s.lines[at] = fmt.Sprintf("- {name: %s, kind: %s, inputs: [{from: %s}], returns: [{from: %s}, {from: %s}]}", name, kind, from, left, right)
		return name
	}
	s.lines = append(s.lines, fmt.Sprintf("- {name: %s, parallelism: %s, inputs: [{from: %s, grouping: %s, tuples: %s}], cost: {mean: %s, shape: exponential}, %s}",
		name, s.pick("1", "3"), from, s.pick("shuffle", "key", "partial-key", "round-robin", "all", "global"), s.pick("1", "0.5", "2"),
		s.pick("0s", "100us", "5ms"), s.pick("", "elastic: true", "elastic: true, waits: 2", "waits: 3", "fails: 0.2", "overhead: 1ms")))
	return name
}

func TestEveryTupleIsAccountedForAndRunsRepeat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &sketch{T: t}
		failure := s.pick("", "{supervisor: s-1, at: 100ms}", "{supervisor: s-2, at: 100ms, for: 10ms}, {supervisor: s-3, at: 150ms}")
		s.lines = []string{
			"duration: 300ms\nworkers: 2\ntakeover: 20ms\nsupervisors: [{name: s, count: 3, slots: 2}]\nfailures: [" + failure + "]",
			s.pick("slots: 1", "slots: 2"), s.pick("", "ageing: 5ms", "budgets: static"), s.pick("", "links: {remote: {mean: 1ms, sd: 1ms}}"),
			"components:\n- {name: in, kind: spout, parallelism: 2, arrivals: {rate: 500}, guarantee: 0.8, " +
				s.pick("", "live: true, ") + s.pick("", "deadline: 3ms, ", "deadline: 50ms, ") +
				s.pick("", "classes: [{name: a, share: 1, priority: 1, deadline: 10ms}, {name: b, share: 1}]") + "}",
		}
		first := s.grow("in", 0)
		s.grow(s.pick(first, "in"), 0)

		scenario, err := load(strings.Join(s.lines, "\n"))
		require.NoError(t, err)
		r, err := scenario.Run(t.Context())
		require.NoError(t, err)
		require.InDelta(t, r.Offered*r.Duration, r.Outcomes.Settled()+r.Unread, 0.01)
		require.LessOrEqual(t, r.Bottleneck.Utilisation, 1+1e-9)
		if failure == "" {
			require.Zero(t, r.Outcomes.Lost)
		}
		again, err := scenario.Run(t.Context())
		require.NoError(t, err)
		require.Equal(t, r, again)
	})
}

func FuzzScenario(f *testing.F) {
	f.Add(chain)
	f.Add(forked)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := load(text)
		if err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if r, err := s.Run(ctx); err == nil {
			_, err = json.Marshal(r)
			require.NoError(t, err)
		}
	})
}
