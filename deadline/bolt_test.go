package deadline_test

import (
	"math"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

func TestBadConfigs(t *testing.T) {
	for want, spoil := range map[string]func(*deadline.Config){
		`the rule "even" is unknown`:                 func(c *deadline.Config) { c.Rule = "even" },
		"the fork graph is invalid: edge 0":          func(c *deadline.Config) { c.Graph.Edges[0].To = 9 },
		"a source is node 9, but there are 2 nodes":  func(c *deadline.Config) { c.Sources[0].Node = 9 },
		"has the negative deadline -1ms":             func(c *deadline.Config) { c.Sources[0].Deadline = -ms },
		"has the guarantee NaN":                      func(c *deadline.Config) { c.Sources[0].Guarantee = math.NaN() },
		"a router is node -1, but there are 2 nodes": func(c *deadline.Config) { c.Routers = []int{-1} },
	} {
		c := chain(ms, ms)
		spoil(&c)
		_, err := deadline.NewBolt(c)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnswerSendsLeasesToWhoeverLacksThem(t *testing.T) {
	r := newRig(t, chain(time.Second, ms))
	assert.Equal(t, deadline.ReverseTTuple{Asked: 3, Now: 9, Version: r.version},
		r.Answer(9, deadline.TTupleRequest{Asked: 3, Version: r.version}))
	for _, version := range []uint64{0, r.version + 1} {
		leases := r.Answer(9, deadline.TTupleRequest{Version: version}).Leases
		assert.Equal(t, r.leases, leases)
		clear(leases) // they are the asker's own
	}
}

func TestMessagesSurviveCBOR(t *testing.T) {
	r := newRig(t, figure4(deadline.Static, 98*ms))
	for size := range time.Duration(10) {
		r.saw(1, deadline.Sample{Elapsed: size * ms, Level: 1, Size: float64(size)})
	}
	data, err := cbor.Marshal(r.next)
	require.NoError(t, err)
	var request deadline.TTupleRequest
	require.NoError(t, cbor.Unmarshal(data, &request))
	assert.Equal(t, r.next, request)

	sent := r.Answer(r.now, request)
	require.NotZero(t, sent.Leases[1].Fit)
	data, err = cbor.Marshal(sent)
	require.NoError(t, err)
	var received deadline.ReverseTTuple
	require.NoError(t, cbor.Unmarshal(data, &received))
	assert.Equal(t, sent, received)
}

func TestAnswerToleratesNonsense(t *testing.T) {
	ints := rapid.OneOf(rapid.Int64(), rapid.Int64Range(0, int64(time.Second)), rapid.SampledFrom([]int64{math.MinInt64, 0, math.MaxInt64}))
	floats := rapid.OneOf(rapid.Float64(), rapid.Float64Range(0, 1), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), 1, 1e19}))
	samples := rapid.Custom(func(t *rapid.T) deadline.Sample {
		return deadline.Sample{
			Elapsed: time.Duration(ints.Draw(t, "elapsed")), Budget: time.Duration(ints.Draw(t, "budget")),
			Level: floats.Draw(t, "level"), Size: floats.Draw(t, "size"), Elastic: rapid.Bool().Draw(t, "elastic"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		hint := func() time.Duration { return time.Duration(max(0, ints.Draw(t, "hint"))) }
		r := newRig(t, chain(hint(), hint(), hint()))
		r.run(time.Second, func() {
			r.now = deadline.Instant(ints.Draw(t, "now"))
			r.saw(rapid.IntRange(-1, 3).Draw(t, "node"), rapid.SliceOfN(samples, 0, 20).Draw(t, "samples")...)
			r.crossed(rapid.IntRange(-1, 2).Draw(t, "edge"), 3, time.Duration(ints.Draw(t, "transit")))
		})
		for _, l := range r.leases {
			require.GreaterOrEqual(t, min(l.Length, l.Delay-l.Length, l.Usual, l.Floor, l.Reserve, l.Fit.Base), time.Duration(0))
			require.True(t, l.Fit.PerUnit >= 0 && l.Fit.PerUnit < math.MaxFloat64, "%v", l.Fit)
			remaining, size := time.Duration(ints.Draw(t, "remaining")), floats.Draw(t, "size")
			require.GreaterOrEqual(t, min(l.Budget(remaining, size, true), l.Budget(remaining, size, false)), time.Duration(0))
			require.LessOrEqual(t, l.Budget(remaining, size, true), max(0, remaining))
		}
		for _, w := range r.Warnings() {
			require.NotContains(t, w.String(), "need -")
		}
	})
}

func TestAnswerTuple(t *testing.T) {
	r := newRig(t, chain(time.Second, ms))
	const wait, keep deadline.Instant = -1, 0
	ask := func(owner uint16, seq uint64) deadline.Instant {
		answer, ok := r.AnswerTuple(deadline.TTupleRequest{Node: 1, Root: deadline.RootID{Owner: owner, Seq: seq}})
		if !ok {
			return wait
		}
		assert.Equal(t, r.leases[1], answer.Lease)
		return answer.Deadline
	}
	record := func(seq uint64, due deadline.Instant) {
		r.Record(deadline.TTuple{Root: deadline.RootID{Owner: 1, Seq: seq}, Deadline: due})
	}
	assert.Equal(t, wait, ask(1, 0))
	record(0, 100)
	record(5, 105)
	record(9, deadline.Never)
	record(5, 1)
	assert.Equal(t, []deadline.Instant{100, 105, deadline.Never}, []deadline.Instant{ask(1, 0), ask(1, 5), ask(1, 9)})
	assert.Equal(t, keep, ask(1, 4), "no TTuple will come for a gap")
	assert.Equal(t, wait, ask(1, 10))
	assert.Equal(t, wait, ask(2, 5))

	r.Forget(1, 5)
	assert.Equal(t, []deadline.Instant{keep, 105}, []deadline.Instant{ask(1, 0), ask(1, 5)})
	r.Forget(1, 20)
	r.Forget(1, 3)
	record(12, 112)
	assert.Equal(t, []deadline.Instant{keep, keep, wait}, []deadline.Instant{ask(1, 9), ask(1, 12), ask(1, 20)})

	for _, node := range []int{-1, 2} {
		answer, ok := r.AnswerTuple(deadline.TTupleRequest{Node: node, Root: deadline.RootID{Owner: 1}})
		assert.True(t, ok)
		assert.Zero(t, answer.Lease)
	}
}

func BenchmarkAnswer(b *testing.B) {
	r, length := newRig(b, figure4(deadline.Forking, 98*ms)), vary(ms)
	for n := 1; n <= 13; n++ {
		samples := make([]deadline.Sample, 32)
		for i := range samples {
			samples[i] = deadline.Sample{Elapsed: length(), Level: 1}
		}
		r.saw(n, samples...)
	}
	request := r.next
	for b.Loop() {
		r.next = request
		r.ask()
	}
}

func BenchmarkPerTuple(b *testing.B) {
	r := newRig(b, figure4(deadline.Forking, 98*ms))
	var root deadline.RootID
	for b.Loop() {
		root.Seq++
		r.Record(deadline.TTuple{Root: root, Deadline: 1})
		r.AnswerTuple(deadline.TTupleRequest{Node: 1, Root: root})
		if root.Seq%1024 == 0 {
			r.Forget(0, root.Seq-512)
		}
	}
}
