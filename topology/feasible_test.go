package topology_test

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

const ms = time.Millisecond

type lengths = map[string]time.Duration

func ExampleTopology_CheckDeadlines() {
	t, err := topology.Build("example", func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values(1), topology.Deadline(50*time.Millisecond))
		scored := topology.AddBolt(b, "score", in.Shuffle(), pass)
		topology.AddSink(b, "reply", scored.Shuffle(), discard)
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	expected := topology.Estimate{Lengths: map[string]time.Duration{"score": 40 * time.Millisecond, "reply": 5 * time.Millisecond}}
	fmt.Println(t.CheckDeadlines(expected))

	expected.Transit = 4 * time.Millisecond
	if w, ok := errors.AsType[deadline.Warning](t.CheckDeadlines(expected)); ok {
		fmt.Println(w.Path, "is too long by", w.Excess())
	}
	// Output:
	// <nil>
	// [in score reply] is too long by 3ms
}

// payments has a race inside a join, a bolt with two outputs, and three sinks that are on no path.
// Its roots have 40 ms before the margin.
func payments(t *testing.T) *topology.Topology {
	t.Helper()
	built, err := topology.Build("payments", func(b *topology.Builder) {
		step := func(name string) func(stream) stream {
			return func(in stream) stream { return topology.AddBolt(b, name, in.Shuffle(), pass) }
		}
		in := topology.AddSpout(b, "in", spout.Values(1), topology.Live(), topology.Deadline(50*ms), topology.Margin(10*ms))
		race := func(in stream) stream { return topology.Race(b, "race", in, step("far"), step("near")) }
		joined := topology.JoinAll(b, "join", in, race, step("rules"), same)
		judged := topology.AddBolt(b, "judge", joined.Shuffle(), bolt.Map(func(topology.Gathered[int, int]) (int, error) { return 0, nil }), topology.Length(3*ms))
		topology.AddSink(b, "reply", judged.Shuffle(), discard)
		topology.AddSink(b, "refund", topology.Output(judged, refunds).Shuffle(), discard)

		topology.AddSink(b, "ledger", judged.Shuffle(), discard, topology.Shadowed())
		topology.AddSink(b, "fallback", topology.Missed(in).Shuffle(), bolt.Each(func(spout.Root[int]) error { return nil }))
		topology.AddSink(b, "archive", topology.AddSpout(b, "untimed", spout.Values(1)).Shuffle(), discard)
	})
	require.NoError(t, err)
	return built
}

// exactly returns lengths with which [payments] needs all its 40 ms, and then applies the changes.
func exactly(changes lengths) lengths {
	all := lengths{"far": 90 * ms, "near": 35 * ms, "rules": 10 * ms, "reply": 2 * ms, "refund": 0}
	maps.Copy(all, changes)
	return all
}

func TestCheckDeadlinesNamesThePathThatIsTooLong(t *testing.T) {
	built := payments(t)
	const viaNear = "[in join race near race (merge) join (merge) judge "
	for name, test := range map[string]struct {
		changes lengths
		transit time.Duration
		path    string
		excess  time.Duration
	}{
		"an exact fit":                   {},
		"slow sinks that are on no path": {changes: lengths{"ledger": time.Hour, "fallback": time.Hour, "archive": time.Hour}},
		"another winner of the race":     {changes: lengths{"near": time.Hour, "far": 35 * ms}},
		"a slow winner":                  {changes: lengths{"near": 36 * ms}, path: viaNear + "reply]", excess: ms},
		"a slow branch of the join":      {changes: lengths{"rules": 42 * ms}, path: "[in join rules join (merge) judge reply]", excess: 7 * ms},
		"a slow side output":             {changes: lengths{"refund": 4 * ms}, path: viaNear + "refund]", excess: 2 * ms},
		"an entry overrides the option":  {changes: lengths{"judge": 8 * ms}, path: viaNear + "reply]", excess: 5 * ms},
		"five hops":                      {transit: ms, path: viaNear + "reply]", excess: 5 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			err := built.CheckDeadlines(topology.Estimate{Lengths: exactly(test.changes), Transit: test.transit})
			if test.path == "" {
				assert.NoError(t, err)
				return
			}
			var w deadline.Warning
			require.ErrorAs(t, err, &w)
			assert.Equal(t, test.path, fmt.Sprint(w.Path))
			assert.Equal(t, test.excess, w.Excess())
			assert.ErrorContains(t, err, fmt.Sprintf("that is %v too long", test.excess))
		})
	}
	assert.NoError(t, built.CheckDeadlines(topology.Estimate{Lengths: exactly(nil)}), "the checks have changed no length")
}

func TestCheckDeadlinesReportsEveryMistakeInTheEstimate(t *testing.T) {
	given := exactly(lengths{"naer": ms, "in": ms, "race": ms, "reply": -ms})
	delete(given, "near")
	err := payments(t).CheckDeadlines(topology.Estimate{Lengths: given, Transit: -ms})
	assert.EqualError(t, err, `"in" is a spout, which has no length; remove it from Lengths
there is no component "naer"; the bolts and sinks are far, near, rules, judge, reply, refund, ledger, fallback, archive
"race" is a race, which has no length; remove it from Lengths
the length of "reply" is -1ms; give 0 or more
the transit time is -1ms; give 0 or more
"near" has no length; add it to Lengths, or give it the option topology.Length`)
}

func TestCheckDeadlinesChecksEachSpoutThatHasADeadline(t *testing.T) {
	check := func(deadlines ...time.Duration) error {
		built, err := topology.Build("pool", func(b *topology.Builder) {
			for i, d := range deadlines {
				topology.AddApplication(b, fmt.Sprint("app", i), func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", spout.Values(1), topology.Deadline(d))
					topology.AddSink(b, "out", in.Shuffle(), discard, topology.Length(10*ms))
				})
			}
		})
		require.NoError(t, err)
		return built.CheckDeadlines(topology.Estimate{})
	}
	assert.NoError(t, check(0, 10*ms))
	assert.ErrorContains(t, check(0), "no spout has a deadline")
	assert.Regexp(t, `^the roots of "app0.in" .* 9ms too long.*\nthe roots of "app2.in" .* 8ms too long.*$`, check(ms, time.Second, 2*ms).Error())
}
