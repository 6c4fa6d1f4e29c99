package engine_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/tracing"
)

// spanRecorder is a tracer that samples the roots that have a parent. A span's name is its line of descent, which travels
// as its state.
type spanRecorder struct {
	roots, started atomic.Uint64
	ended          journal[*span]
	waits          journal[tracing.Wait]
	flushed        atomic.Bool
}

type span struct {
	to     *spanRecorder
	number uint64
	name   string
	start  time.Time
	end    tracing.End
}

type spanKey struct{}

func (r *spanRecorder) start(parent string, at tracing.Place, start time.Time) *span {
	return &span{to: r, number: r.started.Add(1), name: parent + "/" + at.Component, start: start}
}

func (*spanRecorder) Caller(context.Context) tracing.Parent { return tracing.Parent{} }

func (r *spanRecorder) StartRoot(root tracing.Root) tracing.Span {
	if r.roots.Add(1); root.Parent.TraceParent == "" {
		return nil
	}
	return r.start(root.Parent.TraceParent, root.Place, root.Start)
}

func (r *spanRecorder) Waited(_ tracing.SpanContext, w tracing.Wait) { r.waits.add(w) }

func (r *spanRecorder) StartCall(parent tracing.SpanContext, c tracing.Call) tracing.Span {
	return r.start(parent.State, c.Place, c.Start)
}

func (*spanRecorder) Untraced(ctx context.Context) context.Context {
	return context.WithValue(ctx, spanKey{}, "untraced")
}

func (r *spanRecorder) Flush(context.Context) { r.flushed.Store(true) }

func (s *span) Context() (c tracing.SpanContext) {
	binary.BigEndian.PutUint64(c.SpanID[:], s.number)
	c.State = s.name
	return c
}

func (s *span) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, spanKey{}, s.name)
}

func (s *span) End(e tracing.End) {
	s.end = e
	s.to.ended.add(s)
}

func (r *spanRecorder) cluster() cluster {
	return cluster{
		networks: func(workers int) []rig.Network {
			return rig.Memory(workers, func(int, int, bool) time.Duration { return ms })
		},
		tune: func(c *engine.Config) { c.Slots, c.Tracer, c.Excerpt = 4, r, strings.ToUpper },
	}
}

// outcomes returns the name and outcome of each span, in the order of those.
func (r *spanRecorder) outcomes(t *testing.T) (all []string) {
	for _, s := range r.ended.all() {
		all = append(all, strings.TrimSpace(fmt.Sprint(s.name, " ", s.end.Outcome, " ", s.end.Error)))
	}
	require.Len(t, all, int(r.started.Load()), "each span ends once")
	slices.Sort(all)
	return all
}

func continuing(int) spout.Timing { return spout.Timing{TraceParent: "caller"} }

func TestSpansCoverAllBranchesAcrossWorkers(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var tracer spanRecorder
		var tries atomic.Int64
		tracer.cluster().start(t, func(b *topology.Builder) {
			type stream = topology.Stream[int]
			in := topology.AddSpout(b, "in", burst{count: 1, timing: continuing}.spout, topology.Deadline(time.Second), topology.Guarantee(0.5))
			flaky := topology.AddBolt(b, "flaky", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
				if tries.Add(1) == 1 {
					return errors.New("try again")
				}
				c.Achieved(0.75)
				c.Emit(n)
				c.Emit(n)
				return nil
			}), topology.Retry(1, ms))
			topology.AddSink(b, "twice", flaky.Shuffle(), discard)
			won := topology.Race(b, "race", in,
				func(in stream) stream { return topology.AddBolt(b, "winner", in.Shuffle(), taking(20*ms)) },
				func(in stream) stream {
					return topology.AddBolt(b, "loser", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], _ int) error {
						<-c.Context().Done()
						return c.Context().Err()
					}))
				})
			topology.AddSink(b, "out", won.Shuffle(), discard)
		}).finish()

		assert.Equal(t, []string{
			"caller/in partial", "caller/in/flaky failed TRY AGAIN", "caller/in/flaky partial", "caller/in/flaky/twice complete",
			"caller/in/flaky/twice complete", "caller/in/loser expired", "caller/in/winner complete", "caller/in/winner/out complete",
		}, tracer.outcomes(t))
		for _, s := range tracer.ended.all() {
			assert.Equal(t, s.name == "caller/in/loser", s.end.Cancelled, s.name)
			if s.name == "caller/in/winner" {
				assert.Equal(t, 20*ms, s.end.At.Sub(s.start))
				assert.Positive(t, s.end.Budget)
			}
		}
		assert.True(t, slices.ContainsFunc(tracer.waits.all(), func(w tracing.Wait) bool { return w.Transit == ms }))
		assert.True(t, tracer.flushed.Load())
	})
}

func TestTheTracerDecidesForEachRootAndACallsContextSaysSo(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const count = 3000
		var tracer spanRecorder
		sampled := func(i int) bool { return i%3 == 0 }
		timing := func(i int) spout.Timing {
			if sampled(i) {
				return spout.Timing{TraceParent: fmt.Sprint(i)}
			}
			return spout.Timing{}
		}
		s := tracer.cluster().start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", burst{count: count, timing: timing}.spout)
			topology.AddSink(b, "out", topology.AddBolt(b, "pass", in.Shuffle(), pass[int]()).Shuffle(), bolt.Of(func(c *bolt.SinkCall, i int) error {
				want := "untraced"
				if sampled(i) {
					want = fmt.Sprint(i, "/in/pass/out")
				}
				if got := c.Context().Value(spanKey{}); got != want {
					return fmt.Errorf("the context has %v, not %v", got, want)
				}
				return nil
			}))
		}).finish()
		assert.EqualValues(t, count, s.Ledger.Complete, s.Components[2].Errors)
		assert.EqualValues(t, count, tracer.roots.Load())
		assert.Len(t, tracer.outcomes(t), count/3*3)
		assert.Len(t, tracer.waits.all(), count/3*2)
	})
}

func TestTheSpansOfMissesEndAsTheLedgerCounts(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var tracer spanRecorder
		s := tracer.cluster().start(t, func(b *topology.Builder) {
			in := topology.AddSpout(b, "in", burst{count: 500, timing: continuing}.spout, topology.Live(), topology.Deadline(20*ms))
			hangs := sleeper(func(i int) time.Duration { return 3*ms + time.Duration(i&2)*time.Minute })
			topology.AddSink(b, "out", topology.AddBolt(b, "slow", in.Shuffle(), hangs).Shuffle(), discard)
		}).finish()
		require.Positive(t, s.Ledger.Shed)
		require.Positive(t, s.Ledger.Expired)
		tracer.outcomes(t)
		told := outcome.Ledger{Emitted: 500}
		for _, each := range tracer.ended.all() {
			if each.name == "caller/in" {
				told.Add(each.end.Outcome, 1)
			}
		}
		assert.Equal(t, s.Ledger, told)
	})
}
