package service

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/private"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

func TestAPortIsReachedByNameWithEncodedValues(t *testing.T) {
	var served *Port[string, int]
	built, err := topology.Build("test", func(b *topology.Builder) {
		topology.AddApplication(b, "app", func(b *topology.Builder) {
			served = AddPort(b, "numbers", func(in topology.Stream[string]) topology.Stream[int] {
				return topology.AddBolt(b, "parse", in.Shuffle(), bolt.Map(strconv.Atoi))
			})
		})
	})
	require.NoError(t, err)
	program := (*engine.Program)(built)
	running, err := rig.Start(program, rig.Memory(2, nil), func(*engine.Config) {})
	require.NoError(t, err)
	defer running.Close()
	endpoint := program.Endpoints()["app.numbers"]
	port, err := portAt[string, int](endpoint)
	require.NoError(t, err)

	a, err := port.Ask(t.Context(), "42")
	require.NoError(t, err)
	assert.Equal(t, Answer[int]{Value: 42, Level: 1, Latency: a.Latency}, a)

	_, err = port.Ask(t.Context(), "many")
	assert.ErrorContains(t, err, "request failed at app.parse: strconv.Atoi")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = port.Ask(cancelled, "42")
	assert.ErrorIs(t, err, context.Canceled)
	assert.EqualError(t, err, "request expired at app.numbers: the caller gave up")

	served.Fallback(func(spout.Root[string]) int { return -1 })
	a, err = port.Ask(t.Context(), "many")
	require.NoError(t, err)
	assert.Equal(t, []any{-1, true, outcome.Failed}, []any{a.Value, a.Fallback, a.Outcome})

	_, err = portAt[string, float64](endpoint)
	assert.ErrorContains(t, err, "their fields must have the same names, types and order")

	outdated, err := newCodecs[string, float64]() // as after a replacement
	require.NoError(t, err)
	_, err = (&remote[string, float64]{outdated, endpoint}).ask(t.Context(), "42")
	assert.ErrorContains(t, err, `the caller's types are "string#`)
	_, err = endpoint.Ask(t.Context(), []byte("42"))
	assert.ErrorContains(t, err, "does not say what its types are")
}

func TestMarksReachTheWorkerButNotUsersCode(t *testing.T) {
	var port *Port[string, string]
	missed := make(chan string, 3)
	built, err := topology.Build("test", func(b *topology.Builder) {
		port = AddPort(b, "accounts", func(in topology.Stream[string]) topology.Stream[string] {
			topology.AddSink(b, "log", topology.Missed(in).Shuffle(), bolt.Each(func(r spout.Root[string]) error { missed <- r.Error; return nil }))
			return topology.AddBolt(b, "find", in.Shuffle(), bolt.Map(func(id string) (string, error) {
				return "", bolt.Private(fmt.Errorf("no account %q", id))
			}))
		}, topology.Deadline(time.Minute))
	})
	require.NoError(t, err)
	program := (*engine.Program)(built)
	running, err := rig.Start(program, rig.Memory(2, nil), func(*engine.Config) {})
	require.NoError(t, err)
	defer running.Close()

	const whole = `no account "7"`
	a, err := port.Ask(t.Context(), "7")
	require.EqualError(t, err, "request failed at find: "+whole)
	assert.Equal(t, whole, a.Reason)
	assert.Equal(t, whole, <-missed)

	port.Fallback(func(r spout.Root[string]) string { return r.Error })
	a, err = port.Ask(t.Context(), "7")
	require.NoError(t, err)
	assert.Equal(t, whole, a.Value)

	c, err := newCodecs[string, string]()
	require.NoError(t, err)
	request, err := c.encodeRequest("7")
	require.NoError(t, err)
	reply, err := program.Endpoints()["accounts"].Ask(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, "no account "+private.Hidden, private.Hide(reply.Reason))
}

func TestAFullQueueSheds(t *testing.T) {
	l := newLocal[int, int]("in")
	l.join(1) // a task that takes nothing
	for range maxQueued {
		l.enqueue(queued[int]{request: new(call.Request)})
	}
	a, err := l.ask(WithID(t.Context(), "last"), 1)
	require.NoError(t, err)
	assert.Equal(t, Answer[int]{Outcome: outcome.Shed, Component: "in", Reason: "too many requests were waiting"}, a)
	shed, labels := l.overflow.take()
	assert.EqualValues(t, 1, shed)
	assert.Equal(t, []trace.Label{{ID: "last"}}, labels)
}

func FuzzDecodeRequest(f *testing.F) {
	c, err := newCodecs[[]string, int]()
	require.NoError(f, err)
	valid, err := c.encodeRequest([]string{"a", ""})
	require.NoError(f, err)
	f.Add(valid)
	f.Add(valid[:len(valid)-1])
	f.Fuzz(func(t *testing.T, data []byte) {
		request, err := c.decodeRequest(data)
		if err != nil {
			assert.NotContains(t, err.Error(), "panic:")
			return
		}
		encoded, err := c.encodeRequest(request)
		require.NoError(t, err)
		again, err := c.decodeRequest(encoded)
		require.NoError(t, err)
		assert.Equal(t, request, again)
	})
}
