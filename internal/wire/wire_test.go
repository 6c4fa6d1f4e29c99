package wire_test

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/outcome"
)

var (
	firstHop = &trace.Path{Hop: trace.Hop{Keeper: 300, Reason: trace.Room, Wait: 5}, End: -1}
	paths    = []*trace.Path{nil, firstHop, {
		Hop: trace.Hop{Component: 2, Worker: 1, Transit: 1, Run: 1e9, Budget: 3}, Before: firstHop, End: 1e12,
		Interest: trace.Followed, Span: &trace.SpanContext{TraceID: [16]byte{1, 15: 2}, SpanID: [8]byte{3, 7: 4}, Flags: 1, State: "a=b"},
	}}
)

// headers differ from their neighbours in some fields and not in others.
var headers = rapid.Custom(func(t *rapid.T) wire.Header {
	few := func(name string) int { return rapid.IntRange(0, 2).Draw(t, name) }
	return wire.Header{
		Ticket: wire.Ticket{Seq: rapid.Uint64().Draw(t, "seq"), Token: []uint64{wire.FullToken, 7, 1 << 63}[few("token")]},
		Terms: wire.Terms{
			Deadline: []deadline.Instant{-5, 1e9, deadline.Never}[few("deadline")], Level: float64(few("level")) / 2,
			Trail: wire.Trail{Queued: float32(few("queued")), Longest: 1e9, Slowest: uint16(few("slowest")), Path: paths[few("path")]},
			Owner: []wire.TaskID{0, 300, wire.NoOwner}[few("owner")], Source: uint16(few("source")), Branch: uint8(few("branch")), Hard: few("hard") == 0,
			Limit: time.Duration(few("limit")) * time.Second,
		},
	}
})

// same follows the pointers to paths.
func same[T any](a, b []T) bool {
	return slices.EqualFunc(a, b, func(a, b T) bool { return reflect.DeepEqual(a, b) })
}

// tupleRun is some tuples with the same terms.
type tupleRun struct {
	Terms   wire.Terms
	Tickets []wire.Ticket
	Values  []byte
}

// tickets lie close together or far apart, and may have one token between them.
var tickets = rapid.Custom(func(t *rapid.T) (all []wire.Ticket) {
	first := rapid.Uint64().Draw(t, "first")
	steps := rapid.SampledFrom([]int64{0, 1, -1, 1<<15 - 1, 1 << 15, -1 << 15, -1<<15 - 1, 1 << 40})
	for _, step := range append([]int64{0}, rapid.SliceOfN(steps, 0, 3).Draw(t, "steps")...) {
		all = append(all, wire.Ticket{Seq: first + uint64(step), Token: rapid.SampledFrom([]uint64{wire.FullToken, 1 << 63}).Draw(t, "token")})
	}
	return all
})

func writeTuples(e wire.Envelope, runs []tupleRun) []byte {
	var w wire.TupleWriter
	w.Reset(e)
	for _, run := range runs {
		_ = append(w.Begin(), "begun and dropped"...)
		w.Commit(append(w.Begin(), run.Values...), &run.Terms, run.Tickets)
	}
	return w.Message()
}

func readTuples(msg []byte) (wire.Envelope, []tupleRun, error) {
	r, err := wire.ReadTuples(msg)
	if err != nil {
		return wire.Envelope{}, nil, err
	}
	var runs []tupleRun
	for hs := new(wire.Headers); r.Next(hs); hs = new(wire.Headers) {
		runs = append(runs, tupleRun{Terms: r.Terms, Tickets: hs.Tickets, Values: r.Values})
	}
	return r.Envelope, runs, r.Err()
}

func add(hs *wire.Headers, h wire.Header) {
	hs.Under(&h.Terms)
	hs.Tickets = append(hs.Tickets, h.Ticket)
}

func list(hs *wire.Headers) (all []wire.Header) {
	for i := range hs.Len() {
		all = append(all, hs.At(i))
	}
	return all
}

func TestTuplesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := rapid.Make[wire.Envelope]().Draw(t, "envelope")
		var tuples []tupleRun
		for _, h := range rapid.SliceOf(headers).Draw(t, "headers") {
			size := rapid.SampledFrom([]int{0, 1, 127, 128, 20_000}).Draw(t, "size")
			tuples = append(tuples, tupleRun{Terms: h.Terms, Tickets: tickets.Draw(t, "tickets"), Values: bytes.Repeat([]byte{byte(h.Seq)}, size)})
		}
		gotEnvelope, got, err := readTuples(writeTuples(e, tuples))
		require.NoError(t, err)
		require.Equal(t, e, gotEnvelope)
		require.Equal(t, tuples, got)
	})
}

func TestAcksRoundTripInMessagesOfBoundedSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		miss := wire.Miss{Seq: 3, Branch: 1, Trail: wire.Trail{Queued: 5}, Cause: wire.Cause{Outcome: outcome.Expired, Component: 2, Foreseen: true, Error: "too slow"}}
		times := rapid.SampledFrom([]int{1, 3000}).Draw(t, "times")
		done := slices.Repeat(rapid.SliceOfN(headers, 1, 3).Draw(t, "done"), 3*times)
		sent := wire.Acks{Owner: 4, At: 12345, Misses: slices.Repeat([]wire.Miss{miss}, times)}
		for _, h := range done {
			add(&sent.Done, h)
		}
		var gotDone []wire.Header
		var gotMisses []wire.Miss
		sent.Encode(nil, func(msg []byte) {
			require.Less(t, len(msg), 64<<10)
			var part wire.Acks
			require.NoError(t, part.Decode(msg))
			require.Equal(t, [2]int{4, 12345}, [2]int{int(part.Owner), int(part.At)})
			gotDone, gotMisses = append(gotDone, list(&part.Done)...), append(gotMisses, part.Misses...)
		})
		require.True(t, same(done, gotDone) && same(sent.Misses, gotMisses))
	})
}

// FuzzDecode checks that whatever decodes says the same once it has been encoded again.
func FuzzDecode(f *testing.F) {
	h := wire.Header{Ticket: wire.Ticket{Seq: 5, Token: wire.FullToken}, Terms: wire.Terms{Deadline: 1e9, Level: 1, Hard: true}}
	f.Add(writeTuples(wire.Envelope{Epoch: 1}, []tupleRun{{Terms: h.Terms, Tickets: []wire.Ticket{h.Ticket}, Values: []byte("value")}}))
	f.Add(wire.Credit{Tuples: 300}.Append(nil))
	f.Add((&wire.Control{Settled: &wire.Settled{Epoch: 2, Last: true}}).Encode())
	acks := wire.Acks{Misses: []wire.Miss{{Cause: wire.Cause{Outcome: outcome.Failed, Error: "no"}}}}
	add(&acks.Done, h)
	acks.Encode(nil, func(msg []byte) { f.Add(slices.Clone(msg)) })

	f.Fuzz(func(t *testing.T, msg []byte) {
		if e, tuples, err := readTuples(msg); err == nil {
			again, same, err := readTuples(writeTuples(e, tuples))
			require.NoError(t, err)
			require.Equal(t, e, again)
			require.Equal(t, tuples, same)
		}
		if credit, err := wire.ReadCredit(msg); err == nil {
			again, err := wire.ReadCredit(credit.Append(nil))
			require.NoError(t, err)
			require.Equal(t, credit, again)
		}
		if acks := new(wire.Acks); acks.Decode(msg) == nil {
			var done []wire.Header
			acks.Encode(nil, func(msg []byte) {
				var part wire.Acks
				require.NoError(t, part.Decode(msg))
				done = append(done, list(&part.Done)...)
			})
			require.Equal(t, list(&acks.Done), done)
		}
		if _, err := wire.ReadControl(msg); err != nil {
			require.ErrorIs(t, err, wire.ErrMalformed)
		}
	})
}
