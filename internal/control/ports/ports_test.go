package ports

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/engine/call"
	_ "github.com/gale-stream/gale/internal/testing/seeded"
	"github.com/gale-stream/gale/internal/wire/broker"
	"github.com/gale-stream/gale/outcome"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = time.Minute

// quote is a port in a pool.
var quote = Address{Topology: "shop", Port: "books.quote"}

type endpoint func(ctx context.Context, request []byte) (call.Reply, error)

func (e endpoint) Ask(ctx context.Context, request []byte) (call.Reply, error) {
	return e(ctx, request)
}

func (endpoint) Types() string { return "text -> text" }

func saying(text string) endpoint {
	return func(context.Context, []byte) (call.Reply, error) { return call.Reply{Value: []byte(text)}, nil }
}

// holding returns an endpoint that passes on each request's context, and answers with its error once that has ended.
func holding(t *testing.T) (endpoint, <-chan context.Context) {
	held := make(chan context.Context, 1000)
	return func(ctx context.Context, _ []byte) (call.Reply, error) {
		held <- ctx
		select {
		case <-ctx.Done():
		case <-t.Context().Done():
		}
		return call.Reply{Value: fmt.Append(nil, ctx.Err())}, nil
	}, held
}

// cluster is a NATS server that enforces the roles.
type cluster struct {
	*testing.T
	server       *broker.Server
	full, caller access.File
}

func startCluster(t *testing.T) cluster {
	own := access.NewCredential()
	server, err := broker.Start(broker.Options{Listen: "127.0.0.1:0", Token: string(own), Rights: own.Rights})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	c := cluster{T: t, server: server, full: access.File{NATS: []string{server.URL()}, Credential: own}}
	c.caller, err = c.full.ForCaller()
	require.NoError(t, err)
	return c
}

// serve starts a worker's server, with a responder's credential. drain stops its reading.
func (c cluster) serve(e endpoint, deadline time.Duration) (drain func()) {
	_, drain = c.startServer(e, deadline)
	return drain
}

func (c cluster) startServer(e endpoint, deadline time.Duration) (_ *Server, drain func()) {
	file, err := c.full.ForResponder(quote.Topology)
	require.NoError(c, err)
	conn, err := file.Connect(system.Real, "worker")
	require.NoError(c, err)
	s := NewServer(conn, quote.Topology, slog.New(slog.DiscardHandler), strings.NewReplacer("hunter2", "[secret]").Replace)
	c.Cleanup(s.Close)
	reading, drain := context.WithCancel(c.Context())
	require.NoError(c, s.Serve(Port{Name: quote.Port, Endpoint: e, Deadline: deadline, Reading: reading}))
	require.NoError(c, s.Flush(c.Context()))
	return s, drain
}

func (c cluster) dial() *Client {
	client, err := Dial(c.Context(), c.caller, quote)
	require.NoError(c, err)
	c.Cleanup(client.Close)
	return client
}

// raw is a caller that writes its own messages.
type raw struct {
	*nats.Conn
	t       *testing.T
	id      string
	answers *nats.Subscription
}

func (c cluster) raw() raw {
	conn, id, err := c.caller.ConnectCaller(system.Real, "raw")
	require.NoError(c, err)
	c.Cleanup(conn.Close)
	answers, err := conn.SubscribeSync(quote.answerPrefix(id) + "*")
	require.NoError(c, err)
	return raw{conn, c.T, id, answers}
}

const forAnHour = `{"within_ns": 3600000000000}` + "\n"

func (r raw) subject(number int) string { return fmt.Sprint(quote.answerPrefix(r.id), number) }

func (r raw) ask(reply, data string) {
	require.NoError(r.t, r.PublishMsg(&nats.Msg{Subject: quote.askSubject(r.id), Reply: reply, Data: []byte(data)}))
}

func (r raw) cancel(reply string) {
	require.NoError(r.t, r.PublishRequest(quote.cancelSubject(r.id), reply, nil))
}

func (r raw) next() (answer, string) {
	msg, err := r.answers.NextMsg(patience)
	require.NoError(r.t, err)
	a, value, err := decode[answer](msg.Data)
	require.NoError(r.t, err)
	return a, string(value)
}

func TestAReplyComesBackWhole(t *testing.T) {
	c := startCluster(t)
	want := call.Reply{Result: call.Result{Outcome: outcome.Rejected, Level: 0.1, Component: "price", Reason: "hunter2\nis wrong"}, Fallback: true}
	c.serve(func(_ context.Context, request []byte) (call.Reply, error) {
		if len(request) == 0 {
			return call.Reply{}, errors.New("hunter2 is no request")
		}
		return call.Reply{Result: want.Result, Fallback: true, Value: request}, nil
	}, 0)
	client := c.dial()
	assert.Equal(t, "text -> text", client.Types())

	got, err := client.Ask(t.Context(), []byte("\n\x00\xff\n"))
	require.NoError(t, err)
	assert.Equal(t, "[secret]\nis wrong", got.Reason)
	got.Reason = want.Reason
	assert.Equal(t, call.Reply{Result: want.Result, Fallback: true, Value: []byte("\n\x00\xff\n")}, got)

	_, err = client.Ask(t.Context(), nil)
	assert.EqualError(t, err, `port "books.quote" of topology "shop": [secret] is no request`)
}

func TestARequestHasTheTimeThatIsLeftLessTheWayBack(t *testing.T) {
	c := startCluster(t)
	watcher, err := c.server.Connect("watcher")
	require.NoError(t, err)
	c.serve(saying(""), 10*time.Second)
	client := c.dial()
	requests, err := watcher.SubscribeSync(quote.askSubject("*"))
	require.NoError(t, err)
	require.NoError(t, watcher.FlushTimeout(patience))

	own, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for ctx, limit := range map[context.Context]time.Duration{own: 20 * time.Second, t.Context(): 10 * time.Second} {
		_, err := client.Ask(ctx, nil)
		require.NoError(t, err)
		msg, err := requests.NextMsg(patience)
		require.NoError(t, err)
		r, _, err := decode[request](msg.Data)
		require.NoError(t, err)
		assert.Less(t, r.Within, limit-leastTransit)
		assert.Greater(t, r.Within, limit/4)
	}
}

func TestTheWayBackCoversASteadyTransitAndLeavesHalf(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		durations := rapid.Map(rapid.Int64Range(-1e6, 1e10), func(n int64) time.Duration { return time.Duration(n) })
		var estimate transit
		for _, sample := range rapid.SliceOf(durations).Draw(t, "samples") {
			estimate.add(sample)
		}
		left, steady := durations.Draw(t, "left").Abs(), durations.Draw(t, "steady").Abs()
		require.GreaterOrEqual(t, estimate.less(left), left/2)
		for range 200 {
			estimate.add(steady)
		}
		require.InDelta(t, steady+leastTransit, time.Hour-estimate.less(time.Hour), float64(time.Microsecond))
	})
}

func TestCancellingReachesTheWorkerThatHasTheRequest(t *testing.T) {
	c := startCluster(t)
	e, held := holding(t)
	c.serve(e, time.Hour)
	c.serve(e, time.Hour)
	client := c.dial()
	for range 10 {
		ctx, cancel := context.WithCancel(t.Context())
		replies := make(chan call.Reply)
		go func() {
			reply, _ := client.Ask(ctx, nil)
			replies <- reply
		}()
		root := <-held
		cancel()
		assert.True(t, (<-replies).Cancelled)
		<-root.Done()
		assert.Equal(t, context.Canceled, root.Err())
	}
}

func TestACancellationNeverOvertakesItsRequest(t *testing.T) {
	c := startCluster(t)
	e, _ := holding(t)
	c.serve(e, 0)
	caller := c.raw()
	for n := range 500 {
		caller.ask(caller.subject(n), forAnHour)
		caller.cancel(caller.subject(n))
	}
	for range 500 {
		_, value := caller.next()
		require.Equal(t, "context canceled", value)
	}
}

func TestAWorkerHeedsOnlyTheSendersOwnReplySubject(t *testing.T) {
	c := startCluster(t)
	e, held := holding(t)
	c.serve(e, 0)
	victim, caller := c.raw(), c.raw()
	victim.ask(victim.subject(1), forAnHour)
	root := <-held

	caller.cancel(victim.subject(1))
	own := quote.answerPrefix(caller.id)
	for _, reply := range []string{"", victim.subject(2), "gale.nimbus.change", "gale.run.A.outbox", own + "1.2", own + "x", "gale.answer." + caller.id + ".bank.1"} {
		caller.ask(reply, forAnHour)
	}
	caller.ask(caller.subject(1), forAnHour) // whose answer shows that the worker has seen all of the above
	caller.cancel(caller.subject(1))
	caller.next()
	assert.Len(t, held, 1)
	assert.NoError(t, root.Err())
}

func TestAPortThatNobodyServesFailsWithoutWaitingForTheDeadline(t *testing.T) {
	c := startCluster(t)
	drain := c.serve(saying("here"), time.Hour)
	for _, unknown := range []Address{{"bank", quote.Port}, {quote.Topology, "pay"}} {
		_, err := Dial(t.Context(), c.caller, unknown)
		require.ErrorIs(t, err, call.ErrUnavailable)
		assert.ErrorContains(t, err, "no worker serves "+unknown.String())
	}
	for _, wrong := range []Address{{"", "pay"}, {"*", "pay"}, {"shop", ">"}, {"shop", "a.b.c"}, {"shop", "a b"}, {"shop", "a/b"}} {
		_, err := Dial(t.Context(), c.caller, wrong)
		assert.ErrorContains(t, err, "is not allowed")
	}

	client := c.dial()
	unavailable := func(reason string) func() bool {
		return func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := client.Ask(ctx, nil)
			return errors.Is(err, call.ErrUnavailable) && strings.Contains(err.Error(), reason)
		}
	}
	drain()
	require.Eventually(t, unavailable("no worker serves"), patience, time.Millisecond)
	c.serve(func(context.Context, []byte) (call.Reply, error) { return call.Reply{}, call.ErrUnavailable }, 0)
	require.Eventually(t, unavailable("is draining"), patience, time.Millisecond)
	c.server.Close()
	require.Eventually(t, unavailable("cannot be reached"), patience, time.Millisecond)
	client.Close()
	assert.True(t, unavailable("closed")())
}

func TestARequestThatWasRefusedIsAskedAgain(t *testing.T) {
	c := startCluster(t)
	var asked atomic.Int64
	c.serve(func(context.Context, []byte) (call.Reply, error) {
		if asked.Add(1) <= maxRefusals {
			return call.Reply{}, call.ErrUnavailable
		}
		return call.Reply{Value: []byte("at last")}, nil
	}, patience)
	got, err := c.dial().Ask(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, "at last", string(got.Value))
}

func TestASuspendedServerLeavesRequestsToOthers(t *testing.T) {
	c := startCluster(t)
	s, _ := c.startServer(saying("here"), patience)
	client := c.dial()
	for i, want := range []error{call.ErrUnavailable, nil} {
		require.NoError(t, errors.Join(s.Suspend(i == 0), s.Flush(t.Context())))
		_, err := client.Ask(t.Context(), nil)
		assert.ErrorIs(t, err, want)
	}
}

func TestRequestsAreSpreadOverTheWorkers(t *testing.T) {
	c := startCluster(t)
	c.serve(saying("a"), 0)
	c.serve(saying("b"), 0)
	client, answered := c.dial(), map[string]int{}
	for range 200 {
		reply, err := client.Ask(t.Context(), nil)
		require.NoError(t, err)
		answered[string(reply.Value)]++
	}
	assert.InDelta(t, 100, answered["a"], 60)
	assert.Equal(t, 200, answered["a"]+answered["b"])
}

func TestASilentWorkerCostsThePortsDeadline(t *testing.T) {
	c := startCluster(t)
	c.serve(func(context.Context, []byte) (call.Reply, error) {
		<-t.Context().Done()
		return call.Reply{}, nil
	}, 20*time.Millisecond)
	reply, err := c.dial().Ask(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, outcome.Expired, reply.Outcome)
	assert.Contains(t, reply.Reason, "no answer came")
}

func TestClosingEndsTheWait(t *testing.T) {
	c := startCluster(t)
	e, held := holding(t)
	c.serve(e, time.Hour)
	client := c.dial()
	go func() {
		<-held
		client.Close()
	}()
	reply, err := client.Ask(t.Context(), nil)
	require.NoError(t, err, "since the request may have had effects")
	assert.Equal(t, outcome.Lost, reply.Outcome)
}

func TestBadRequestsAreRefused(t *testing.T) {
	c := startCluster(t)
	e, held := holding(t)
	c.serve(e, 0)
	_, err := c.dial().Ask(t.Context(), make([]byte, maxRequest+1))
	assert.ErrorContains(t, err, "the limit of 1 MiB")

	caller := c.raw()
	for data, want := range map[string]string{
		"": "line of JSON", `{"within_ns": "soon"}`: "line of JSON", forAnHour + strings.Repeat("x", 2*maxRequest): "the limit of 1 MiB",
	} {
		caller.ask(caller.subject(1), data)
		a, _ := caller.next()
		assert.Contains(t, a.Error, want)
	}
	assert.Empty(t, held)
}

func TestAnAnswerThatFitsInNoMessageFails(t *testing.T) {
	c := startCluster(t)
	c.serve(saying(strings.Repeat("x", broker.MaxPayload)), 0)
	reply, err := c.dial().Ask(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, []any{outcome.Failed, quote.Port}, []any{reply.Outcome, reply.Component})
	assert.Contains(t, reply.Reason, "a message takes at most")
}

func TestAWorkerShedsWhatItHasNoRoomFor(t *testing.T) {
	for size, room := range map[int]int{len(forAnHour): maxInProgress, maxRequest: maxBytes / maxRequest} {
		c := startCluster(t)
		e, held := holding(t)
		c.serve(e, 0)
		caller, data := c.raw(), forAnHour+strings.Repeat("x", size-len(forAnHour))
		for n := range room {
			caller.ask(caller.subject(n), data)
			for i := 0; n%16 == 15 && i < 16; i++ { // or the subscription might overflow
				<-held
			}
		}
		for _, n := range []int{0, room} { // the first is in progress already
			caller.ask(caller.subject(n), data)
			a, _ := caller.next()
			assert.Equal(t, outcome.Shed, a.Outcome)
			assert.Equal(t, quote.Port, a.Component)
		}

		caller.cancel(caller.subject(0))
		caller.next()
		require.Eventually(t, func() bool {
			caller.ask(caller.subject(room), data)
			return len(held) > 0
		}, patience, 10*time.Millisecond)
	}
}
