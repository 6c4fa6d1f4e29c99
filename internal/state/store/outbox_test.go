package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/state/outbox"
)

func admitAll() error { return nil }

func letter(id control.ID, number uint64, value string) *control.OutboxMessage {
	return &control.OutboxMessage{From: control.WorkerID{Submission: id}, Number: number, Value: outbox.Value{Outbox: "out", Data: []byte(value)}}
}

// values returns a submission's span, and all of its values that can be read.
func values(t require.TestingT, s *Store, id control.ID) (span control.Span, kept []string) {
	span, err := s.Span(context.Background(), id)
	require.NoError(t, err)
	for position := range span.Sent + 1 {
		v, err := s.Value(context.Background(), id, position+1)
		if !errors.Is(err, ErrNotFound) {
			require.NoError(t, err)
			require.Equal(t, "out", v.Outbox)
			kept = append(kept, string(v.Data))
		}
	}
	return span, kept
}

func TestTheLogHoldsTheLatestValuesOnceAndCountsTheRest(t *testing.T) {
	s, _ := serve(t, t.TempDir())
	inMemory(t, s)
	rapid.Check(t, func(t *rapid.T) {
		id := control.NewID()
		within := Bound{Values: rapid.Uint64Range(1, 5).Draw(t, "values"), Bytes: rapid.Uint64Range(4, 12).Draw(t, "bytes")}
		var latest [2]postmark
		var want []string
		var span control.Span
		var size uint64
		for range rapid.IntRange(0, 8).Draw(t, "letters") {
			index := rapid.IntRange(0, 1).Draw(t, "worker")
			l := letter(id, rapid.Uint64Range(1, 5).Draw(t, "number"), rapid.StringMatching(`[a-z]{0,4}`).Draw(t, "value"))
			l.From.Index, l.Sender = index, latest[index].Sender+rapid.SampledFrom([]uint64{0, 0, 1}).Draw(t, "restarts")
			require.NoError(t, s.Append(context.Background(), l, within, admitAll))
			if l.Sender == latest[index].Sender && l.Number <= latest[index].Number {
				continue
			}
			latest[index], want, size = postmark{l.Sender, l.Number}, append(want, string(l.Data)), size+uint64(len(l.Data))
			for span.Sent++; uint64(len(want)) > within.Values || size > within.Bytes; span.Dropped++ {
				want, size = want[1:], size-uint64(len(want[0]))
			}
		}
		gotSpan, got := values(t, s, id)
		require.Equal(t, span, gotSpan)
		require.Equal(t, want, got)
	})
}

// searching counts the requests for which the server visits a whole log.
type searching struct {
	nats.JetStreamContext
	searches, purges int
}

func (s *searching) GetLastMsg(stream, subject string, opts ...nats.JSOpt) (*nats.RawStreamMsg, error) {
	s.searches += strings.Count(subject, "*")
	return s.JetStreamContext.GetLastMsg(stream, subject, opts...)
}

func (s *searching) PurgeStream(stream string, opts ...nats.JSOpt) error {
	s.purges++
	return s.JetStreamContext.PurgeStream(stream, opts...)
}

func TestALongLogIsRarelyVisitedWhole(t *testing.T) {
	const step, sent = 5, 3*purgeSteps*5 - 1
	for name, within := range map[string]Bound{
		"values": {Values: purgeSteps * step, Bytes: 1 << 20},
		"bytes":  {Values: 1 << 20, Bytes: purgeSteps * step},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := serve(t, t.TempDir())
			inMemory(t, s)
			js := &searching{JetStreamContext: s.js}
			s.js = js
			for n := range uint64(sent) {
				require.NoError(t, s.Append(t.Context(), letter("a", n+1, "v"), within, admitAll))
			}
			span, got := values(t, s, "a")
			assert.Equal(t, control.Span{Sent: sent, Dropped: sent - purgeSteps*step}, span)
			assert.Len(t, got, purgeSteps*step+step-1)
			assert.Equal(t, 1, js.searches)
			assert.EqualValues(t, span.Dropped/step, js.purges)
		})
	}
}

func TestAFormerLeaderGoesOnFromWhatOthersHaveAppended(t *testing.T) {
	s, _ := serve(t, t.TempDir())
	inMemory(t, s)
	rapid.Check(t, func(t *rapid.T) {
		id, leaders := control.NewID(), []*Store{s, {js: s.js}}
		var want []string
		for n, leader := range rapid.SliceOfN(rapid.IntRange(0, 1), 2, 10).Draw(t, "leaders") {
			want = append(want, fmt.Sprint(n))
			require.NoError(t, leaders[leader].Append(context.Background(), letter(id, uint64(n+1), want[n]), Bound{Values: 2, Bytes: 99}, admitAll))
		}
		span, got := values(t, s, id)
		require.EqualValues(t, len(want), span.Sent)
		require.Equal(t, want[len(want)-2:], got)
	})
}

func TestAWriterThatWasOvertakenAddsNothing(t *testing.T) {
	s := open(t)
	refused := errors.New("refused")
	require.ErrorIs(t, s.Append(t.Context(), letter("a", 1, "refused"), OutboxBound, func() error { return refused }), refused)
	require.ErrorIs(t, s.Append(t.Context(), letter("a", 1, "stale"), OutboxBound, func() error {
		return s.Append(t.Context(), letter("a", 1, "successor's"), OutboxBound, admitAll)
	}), errTaken)
	_, got := values(t, s, "a")
	assert.Equal(t, []string{"successor's"}, got)
}

func TestAFullStoreRefusesAValueUntilThereIsRoom(t *testing.T) {
	s := open(t)
	require.NoError(t, s.Append(t.Context(), letter("a", 1, "first"), OutboxBound, admitAll))
	limit(t, s, 1)
	require.ErrorContains(t, s.Append(t.Context(), letter("a", 2, "second"), OutboxBound, admitAll), "maximum messages exceeded")
	limit(t, s, -1)
	require.NoError(t, s.Append(t.Context(), letter("a", 2, "second"), OutboxBound, admitAll))
	_, got := values(t, s, "a")
	assert.Equal(t, []string{"first", "second"}, got)
}

func TestACopiedLogGoesOnAndBlobsAreSweptAroundIt(t *testing.T) {
	s, other := open(t), open(t)
	var want []string
	for n := range uint64(12) {
		want = append(want, fmt.Sprint(n))
		if n == 11 {
			require.NoError(t, s.CopyTo(t.Context(), other))
			s = other
		}
		require.NoError(t, s.Append(t.Context(), letter("a", n+1, want[n]), OutboxBound, admitAll))
	}
	deleted, err := s.Sweep(t.Context(), nil, time.Now().Add(time.Hour))
	require.NoError(t, err)
	assert.Empty(t, deleted)
	_, got := values(t, s, "a")
	assert.Equal(t, want, got)
}

func TestResultsAreKeptForTheirTimeAndPlace(t *testing.T) {
	s, _ := serve(t, t.TempDir())
	inMemory(t, s)
	now, revision := time.Now(), uint64(0)
	file := func(name string, id control.ID, state control.State, age time.Duration) {
		revision++
		require.NoError(t, s.Append(t.Context(), letter(id, 1, "value"), OutboxBound, admitAll))
		require.NoError(t, s.FileResults(t.Context(), &control.Results{
			Status: control.Status{ID: id, Name: name, State: state}, Revision: revision, Ended: now.Add(-age),
		}))
	}
	file("a", "expired", control.Finished, ResultsLifetime+time.Second)
	file("b", "remembered", control.Finished, 2*ResultsLifetime)
	file("c", "running", control.Running, 2*ResultsLifetime)
	file("d", "lost", control.Running, 2*ResultsLifetime)
	for i := range resultsPerName + 1 {
		file("e", control.ID(fmt.Sprint("e", i)), control.Finished, ResultsLifetime)
	}
	file("e", "e10", control.Running, 0) // from a leader that is behind

	deleted, err := s.SweepResults(t.Context(), func(id control.ID) bool { return id == "remembered" || id == "running" }, now)
	require.NoError(t, err)
	assert.ElementsMatch(t, []control.ID{"expired", "e0"}, deleted)
	for _, id := range deleted {
		_, err := s.FindResults(t.Context(), control.Query{ID: id})
		require.ErrorIs(t, err, ErrNotFound)
		_, err = s.Value(t.Context(), id, 1)
		require.ErrorIs(t, err, ErrNotFound)
	}

	latest, err := s.FindResults(t.Context(), control.Query{Name: "e"})
	require.NoError(t, err)
	assert.Equal(t, control.Status{ID: "e10", Name: "e", State: control.Finished}, latest.Status)
	lost, err := s.FindResults(t.Context(), control.Query{Name: "d"})
	require.NoError(t, err)
	assert.ErrorContains(t, lost.Status.Failure, "how the topology ended is not known")
	assert.Equal(t, control.Span{Sent: 1}, lost.Values)
}

// The subjects and the samples here are never changed: they stand for what is on users' disks.
func TestStoredResultsOpen(t *testing.T) {
	s := open(t)
	for subject, sample := range map[string]string{
		"gale.blob.results.job.ID":                 "results.json",
		"gale.blob.outbox.ID.00000000000000000003": "entry.json",
	} {
		data, err := os.ReadFile("testdata/format2/" + sample)
		require.NoError(t, err)
		require.NoError(t, s.write(t.Context(), subject, data))
	}
	r, err := s.FindResults(t.Context(), control.Query{Name: "job"})
	require.NoError(t, err)
	assert.Equal(t, []string{"--top=3", "--", "rows.csv"}, r.Program.Args)
	assert.Equal(t, "rows", r.Spec.Components[0].Name)
	assert.Equal(t, "fingerprint", r.Graph)
	assert.EqualValues(t, 40, r.Status.Stats.Ledger.Complete)
	assert.EqualValues(t, 9, r.Revision)
	assert.Equal(t, time.Date(2026, 12, 31, 14, 0, 0, 0, time.UTC), r.Ended)
	assert.Equal(t, control.Span{Sent: 3, Dropped: 2}, r.Values)

	assert.Equal(t, outbox.Rewinds{Latest: []outbox.Rewind{{Generation: 2, Epoch: 5}}, Forgotten: 1}, r.Status.Rewinds)
	kept, err := s.Value(t.Context(), "ID", 3)
	require.NoError(t, err)
	assert.Equal(t, Kept{Generation: 3, Value: outbox.Value{
		Outbox: "out", Data: []byte("third"), Epoch: 7, Call: outbox.Call{Writer: "w", Epoch: 6, Index: outbox.EndEpoch}, Part: 1, More: true,
	}}, kept)

	repeat, next := letter("ID", 3, "third"), letter("ID", 4, "fourth")
	repeat.Sender, next.Sender = 77, 77
	for _, l := range []*control.OutboxMessage{repeat, next} {
		require.NoError(t, s.Append(t.Context(), l, Bound{Values: 2, Bytes: 11}, admitAll))
	}
	span, got := values(t, s, "ID")
	assert.Equal(t, control.Span{Sent: 4, Dropped: 2}, span)
	assert.Equal(t, []string{"third", "fourth"}, got)
}

// inMemory makes a store that does not wait for the disk.
func inMemory(t *testing.T, s *Store) {
	_, err := s.js.AddStream(&nats.StreamConfig{
		Name: Stream, Subjects: []string{prefix + ">"}, Storage: nats.MemoryStorage, MaxMsgsPerSubject: 1, AllowDirect: true,
	})
	require.NoError(t, err)
}

// limit has the store refuse more than so many messages.
func limit(t *testing.T, s *Store, messages int64) {
	info, err := s.js.StreamInfo(Stream)
	require.NoError(t, err)
	info.Config.MaxMsgs, info.Config.Discard = messages, nats.DiscardNew
	_, err = s.js.UpdateStream(&info.Config)
	require.NoError(t, err)
}
