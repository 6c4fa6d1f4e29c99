package control_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/controltest"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/internal/testing/bubble"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var sender = control.WorkerID{Submission: "job", Generation: 2}

func TestWorkersSubjectsBelongToTheirSubmission(t *testing.T) {
	for _, subject := range []string{
		sender.ReportSubject(), sender.GoalSubject(), sender.RejectedSubject(), sender.LinkSubject(), sender.Submission.OutboxSubject(),
		sender.Submission.KeepSubject(),
	} {
		assert.True(t, strings.HasPrefix(subject, "gale.run.job."), subject)
	}
	assert.NoError(t, control.NewID().Validate())
	for _, id := range []control.ID{"", "a.b", "*", ">", "a b", "../up", control.ID(strings.Repeat("x", 65))} {
		assert.ErrorContains(t, id.Validate(), "is not allowed")
	}
}

func TestMessagesHaveALimit(t *testing.T) {
	_, err := control.Encode(control.OutboxMessage{Value: outbox.Value{Data: make([]byte, control.MaxMessage)}})
	assert.ErrorContains(t, err, "the limit is 6 MiB")
	_, err = control.Decode[control.OutboxMessage](make([]byte, control.MaxMessage+1))
	assert.ErrorContains(t, err, "the limit is 6 MiB")
}

func TestReportsThatMakeNoSenseAreRefused(t *testing.T) {
	for want, data := range map[string]string{
		"the phase 9":     `{"worker":{"submission":"a"},"phase":9}`,
		"1025 components": `{"worker":{"submission":"a"},"stats":{"components":[` + strings.Repeat("{},", 1024) + `{}]}}`,
		"negative index":  `{"worker":{"submission":"a"},"progress":{"tasks":[{"component":-1}]}}`,
		"is not allowed":  `{"worker":{"submission":"a.b"}}`,
	} {
		_, err := control.Decode[control.Report]([]byte(data))
		assert.ErrorContains(t, err, want)
	}
}

func TestClip(t *testing.T) {
	assert.Equal(t, "città", control.Clip("città", 6))
	assert.Equal(t, "città...", control.Clip("città vecchia", 5))
}

// collect receives the letters of the submission "job".
func collect(t *testing.T, n *controltest.Network) <-chan string {
	values := make(chan string, 1000)
	r, err := n.Client().Receive("job", func(name string, value []byte) error {
		if name == "refuses" {
			return errors.New("not today")
		}
		values <- string(value)
		return nil
	})
	require.NoError(t, err)
	t.Cleanup(r.Close)
	require.NoError(t, n.Client().Conn.FlushTimeout(controltest.Patience))
	return values
}

func TestOutboxMessagesComeOnceAndInOrder(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := controltest.NewNetwork(t)
		values := collect(t, n)
		const senders, each = 4, 50
		workers := []*control.Sender{
			control.NewSender(n.Conn(), sender, control.Route{Submitter: true}),
			control.NewSender(n.Conn(), control.WorkerID{Submission: "job", Generation: 2, Index: 1}, control.Route{Submitter: true}),
		}
		var sending sync.WaitGroup
		for s := range senders {
			sending.Go(func() {
				for i := range each {
					assert.NoError(t, workers[s%2].Send(t.Context(), outbox.Value{Outbox: "out", Data: fmt.Append(nil, s, i)}))
				}
			})
		}
		sending.Wait()
		require.Len(t, values, senders*each)
		var next [senders]int
		for range senders * each {
			var s, i int
			_, err := fmt.Sscan(<-values, &s, &i)
			require.NoError(t, err)
			require.Equal(t, next[s], i)
			next[s]++
		}
	})
}

func TestRepeatedAndStaleOutboxMessagesAreDropped(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := controltest.NewNetwork(t)
		values := collect(t, n)
		older, other := sender, sender
		older.Generation, other.Submission = 1, "other"
		for _, l := range []control.OutboxMessage{
			{From: sender, Number: 1, Value: outbox.Value{Data: []byte("a")}},
			{From: sender, Number: 1, Value: outbox.Value{Data: []byte("repeated")}},
			{From: sender, Number: 3, Value: outbox.Value{Data: []byte("b")}},
			{From: sender, Number: 2, Value: outbox.Value{Data: []byte("given up")}},
			{From: older, Number: 9, Value: outbox.Value{Data: []byte("stale")}},
			{From: other, Number: 9, Value: outbox.Value{Data: []byte("foreign")}},
			{From: sender, Number: 4, Value: outbox.Value{Data: []byte("c")}},
		} {
			controltest.Send(n, sender.Submission.OutboxSubject(), l)
		}
		assert.Equal(t, []string{"a", "b", "c"}, []string{<-values, <-values, <-values})
	})
}

func TestOutboxMessagesAreFencedByIncarnation(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := controltest.NewNetwork(t)
		values := make(chan string, 10)
		r, err := n.Client().Receive("job", func(_ string, value []byte) error { values <- string(value); return nil })
		require.NoError(t, err)
		defer r.Close()
		r.Fence(&control.Status{Generation: 2, Workers: []control.WorkerStatus{{Incarnation: 1}}})
		send := func(incarnation, number uint64, value string) {
			from := sender
			from.Incarnation = incarnation
			controltest.Send(n, from.Submission.OutboxSubject(), control.OutboxMessage{From: from, Number: number, Value: outbox.Value{Data: []byte(value)}})
		}
		send(0, 1, "known from the status to be stale")
		send(1, 5, "a")
		send(2, 1, "b")
		send(1, 6, "known from a letter to be stale")
		send(2, 2, "c")
		assert.Equal(t, []string{"a", "b", "c"}, []string{<-values, <-values, <-values})
	})
}

func TestOutboxMessagesToASubmitterThatLeftAreCounted(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := controltest.NewNetwork(t)
		s := control.NewSender(n.Conn(), sender, control.Route{Submitter: true, Patience: control.Period})
		require.NoError(t, s.Send(t.Context(), outbox.Value{Outbox: "out"}))
		values := collect(t, n)
		require.NoError(t, s.Send(t.Context(), outbox.Value{Outbox: "out"}))
		assert.EqualValues(t, 2, s.Undelivered())
		assert.Empty(t, values, "nobody gets a result with a hole in it")
	})
}

func TestASlowSubmitterHasNotLeft(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := controltest.NewNetwork(t)
		tries := controltest.Listen[control.OutboxMessage](n, sender.Submission.OutboxSubject())
		r, err := n.Client().Receive("job", func(string, []byte) error {
			for range 4 { // the waits between them add up to 1.75 s
				tries.Next()
			}
			return nil
		})
		require.NoError(t, err)
		defer r.Close()
		s := control.NewSender(n.Conn(), sender, control.Route{Submitter: true, Patience: 1700 * time.Millisecond})
		require.NoError(t, s.Send(t.Context(), outbox.Value{Outbox: "out"}))
		assert.Zero(t, s.Undelivered())
	})
}

func TestAnOutboxMessageIsRepeatedUntilReceived(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := controltest.NewNetwork(t)
		tries := controltest.Listen[control.OutboxMessage](n, sender.Submission.OutboxSubject())
		s := control.NewSender(n.Conn(), sender, control.Route{Submitter: true})
		sent := make(chan error)
		go func() { sent <- s.Send(t.Context(), outbox.Value{Outbox: "out", Data: []byte("a")}) }()
		tries.Next() // nobody received that one

		var received []string
		r, err := n.Client().Receive("job", func(_ string, value []byte) error {
			if received = append(received, string(value)); len(received) == 1 {
				tries.Next()
				tries.Next() // it is so slow that the sender tries once more
			}
			return nil
		})
		require.NoError(t, err)
		require.NoError(t, <-sent)
		require.NoError(t, s.Send(t.Context(), outbox.Value{Outbox: "out", Data: []byte("b")}))
		r.Close()
		assert.Equal(t, []string{"a", "b"}, received)
	})
}

func TestSenderLearnsWhatWentWrong(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := controltest.NewNetwork(t)
		s := control.NewSender(n.Conn(), sender, control.Route{Submitter: true})
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, s.Send(ctx, outbox.Value{Outbox: "refuses"}), context.Canceled)

		values := collect(t, n)
		assert.EqualError(t, s.Send(t.Context(), outbox.Value{Outbox: "refuses"}), "not today")
		largest := bytes.Repeat([]byte{0xff}, 4<<20)
		require.NoError(t, s.Send(t.Context(), outbox.Value{Outbox: "out", Data: largest}))
		assert.True(t, bytes.Equal(largest, []byte(<-values)))
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"id":"a","slots":1,"spec":{"name":"a","workers":1,"budgets":"forking","timing":"leased","epoch_ns":1000000,` +
		`"components":[{"name":"s","kind":"spout","parallelism":1}]}}`))
	f.Add([]byte(`{"assignments":[{"worker":{"submission":"a"},"slots":1,"workers":1,"placement":[0]}]}`))
	f.Add([]byte(`{"host":{"name":"a"},"slots":1,"from":{"submission":"a"}}`))
	f.Add([]byte(`{"id":"a","target":"b","action":"rebalance","resize":{"workers":3,"parallelism":{"in":2}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		plain := func(subject string, tokens int) {
			require.Equal(t, tokens, strings.Count(subject, ".")+1)
			require.False(t, strings.ContainsAny(subject, "*> \t\r\n"))
		}
		if s, err := control.Decode[control.Submission](data); err == nil {
			plain(s.ID.StatusSubject(), 4)
		}
		if c, err := control.Decode[control.Change](data); err == nil {
			plain(c.Target.StatusSubject(), 4)
			_, _ = c.Resize.Apply(new(raced(t, "slow")))
		}
		if h, err := control.Decode[control.Heartbeat](data); err == nil {
			plain(control.OrdersSubject(h.Host.Name), 3)
		}
		if l, err := control.Decode[control.OutboxMessage](data); err == nil {
			plain(l.From.ReportSubject(), 6)
		}
		if o, err := control.Decode[control.Orders](data); err == nil {
			for _, a := range o.Assignments {
				plain(a.Worker.GoalSubject(), 6)
			}
		}
	})
}
