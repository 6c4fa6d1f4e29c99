package natssink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/gale-stream/gale/connector"
)

// The journal's stream holds the latest entry of each writer. At its limit, those that wrote longest ago go.
const (
	journalStream  = "GALE_EPOCHS_V1"
	journalSubject = "_gale.epochs.v1"
	journalBytes   = 16 << 20
)

// entry is what a writer stores before it publishes an epoch, and again when it is done. Its earlier epochs are
// written. This is a stored form.
type entry struct {
	Epoch uint64 `json:"epoch"`
	Done  bool   `json:"done,omitempty"`
	Marks []mark `json:"marks"`
}

// mark says that a stream has none of an epoch's unsettled messages under a subject, up to a sequence.
type mark struct {
	Stream  string    `json:"stream"`
	Created time.Time `json:"created"`
	Subject string    `json:"subject"`
	Through uint64    `json:"through"`

	// end, if it is not 0, is where a search that has begun may stop. Other publishers could outrun one that had none.
	end uint64
}

// journal keeps a sink from publishing again what a stream has stored, once the stream no longer remembers its id.
type journal struct {
	log *slog.Logger
	// subjects match all that the sink publishes to.
	subjects []string

	// latest is the entry of writer, unless that is empty. It was stored at sequence, and at about began or later.
	writer   string
	latest   entry
	sequence uint64
	began    time.Time
	// surveyed is when the marks were the ends of their streams.
	surveyed time.Time
	warned   bool
}

// prepare must be called before each try at publishing an epoch's items. It settles those that an earlier try
// has stored, unless the stream will drop them itself.
func (j *journal) prepare(ctx context.Context, js jetstream.JetStream, key connector.Key, items []connector.Item[*nats.Msg]) error {
	if key.Writer != j.writer {
		if err := j.load(ctx, js, key.Writer); err != nil {
			return err
		}
	}
	switch {
	case j.sequence == 0 || key.Epoch > j.latest.Epoch:
		return j.begin(ctx, js, key.Epoch)
	case key.Epoch < j.latest.Epoch || j.latest.Done:
		connector.AllWritten(items)
		return nil
	}
	return j.reconcile(ctx, js, key, items)
}

func (j *journal) load(ctx context.Context, js jetstream.JetStream, writer string) error {
	*j = journal{log: j.log, subjects: j.subjects}
	var m *jetstream.RawStreamMsg
	stream, err := js.Stream(ctx, journalStream)
	if err == nil {
		m, err = stream.GetLastMsgForSubject(ctx, extend(journalSubject, []string{writer}))
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, jetstream.ErrMsgNotFound):
	case err != nil:
		return err
	default:
		if err := json.Unmarshal(m.Data, &j.latest); err != nil {
			return fmt.Errorf("sequence %d of %s is damaged: %w", m.Sequence, journalStream, err)
		}
		j.sequence, j.began = m.Sequence, time.Now().Add(m.Time.Sub(stream.CachedInfo().TimeStamp))
	}
	j.writer = writer
	return nil
}

// begin stores the entry of an epoch that nothing has been published of. Old marks are as true as
// new ones, and only make a search longer.
func (j *journal) begin(ctx context.Context, js jetstream.JetStream, epoch uint64) error {
	next, began := entry{Epoch: epoch, Marks: j.latest.Marks}, time.Now()
	if began.Sub(j.surveyed) > time.Second {
		targets, err := j.targets(ctx, js)
		if err != nil {
			return err
		}
		if err := createJournal(ctx, js, targets[0].CachedInfo().Config.Replicas); err != nil {
			return fmt.Errorf("creating the stream %s: %w", journalStream, err)
		}
		next.Marks = nil
		for _, t := range targets {
			next.Marks = append(next.Marks, t.mark(t.CachedInfo().State.LastSeq))
		}
		j.surveyed = began
	}
	j.began, j.warned = began, false
	return j.store(ctx, js, next)
}

// finish records that all of an epoch is settled, since a search would not find what consumers take from the stream.
func (j *journal) finish(ctx context.Context, js jetstream.JetStream, epoch uint64) error {
	if epoch < j.latest.Epoch || j.latest.Done {
		return nil
	}
	return j.store(ctx, js, entry{Epoch: epoch, Done: true, Marks: j.latest.Marks})
}

func (j *journal) store(ctx context.Context, js jetstream.JetStream, next entry) error {
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	// A task that was taken for dead must not write over its replacement's entry.
	ack, err := js.Publish(ctx, extend(journalSubject, []string{j.writer}), data, jetstream.WithExpectLastSequencePerSubject(j.sequence))
	if err != nil {
		j.writer = "" // so the next try reads what is there
		return fmt.Errorf("writing to the stream %s: %w", journalStream, err)
	}
	j.latest, j.sequence = next, ack.Sequence
	return nil
}

// createJournal creates the journal's stream, unless it exists.
func createJournal(ctx context.Context, js jetstream.JetStream, replicas int) error {
	_, err := js.Stream(ctx, journalStream)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{
		Name: journalStream, Description: "The latest epoch of each of Gale's JetStream sinks", Subjects: []string{journalSubject + ".*"},
		MaxMsgsPerSubject: 1, MaxBytes: journalBytes, Replicas: replicas,
	})
	return err
}

// target is a stream that takes messages of one of the sink's subjects.
type target struct {
	jetstream.Stream
	subject string
}

func (t target) mark(through uint64) mark {
	info := t.CachedInfo()
	return mark{Stream: info.Config.Name, Created: info.Created, Subject: t.subject, Through: through}
}

// targets returns at least one target, or an error.
func (j *journal) targets(ctx context.Context, js jetstream.JetStream) (targets []target, err error) {
	for _, subject := range j.subjects {
		lister := js.StreamNames(ctx, jetstream.WithStreamListSubject(subject))
		var names []string
		for name := range lister.Name() {
			names = append(names, name)
		}
		if err := lister.Err(); err != nil {
			return nil, err
		}
		for _, name := range names {
			stream, err := js.Stream(ctx, name)
			if err != nil {
				return nil, err
			}
			targets = append(targets, target{stream, subject})
		}
	}
	if len(targets) == 0 {
		return nil, errors.New("no stream captures the subject")
	}
	return targets, nil
}

// reconcile settles the items that an earlier try has stored in a stream whose duplicate window may end before this try does.
func (j *journal) reconcile(ctx context.Context, js jetstream.JetStream, key connector.Key, items []connector.Item[*nats.Msg]) error {
	targets, err := j.targets(ctx, js)
	if err != nil {
		return err
	}
	wanted := make(map[string]*connector.Item[*nats.Msg], len(items))
	for i := range items {
		wanted[key.ID(items[i].Index)] = &items[i]
	}
	for _, t := range targets {
		info := t.CachedInfo()
		if time.Since(j.began)+2*connector.Patience < info.Config.Duplicates {
			continue
		}
		m := j.markOf(t)
		gone := info.State.FirstSeq > m.Through+1 || info.Config.Retention != jetstream.LimitsPolicy && info.State.LastSeq > m.Through
		if err := t.search(ctx, m, wanted); err != nil {
			return fmt.Errorf("searching %s for what an earlier attempt has stored, at sequence %d of %d: %w", m.Stream, m.Through, m.end, err)
		}
		if gone && len(wanted) > 0 && !j.warned {
			j.log.Warn("the stream has removed messages since an epoch was first tried, and its duplicate window is over; some may be duplicates now",
				"stream", m.Stream, "at_most", len(wanted))
			j.warned = true
		}
	}
	for i := range j.latest.Marks { // the try that follows publishes past these ends
		j.latest.Marks[i].end = 0
	}
	return nil
}

// markOf returns a target's mark. A stream that is new, or has been made anew, is marked at its start.
func (j *journal) markOf(t target) *mark {
	start := t.mark(0)
	i := slices.IndexFunc(j.latest.Marks, func(m mark) bool {
		return m.Stream == start.Stream && m.Subject == start.Subject && m.Created.Equal(start.Created) && m.Through <= t.CachedInfo().State.LastSeq
	})
	if i < 0 {
		i, j.latest.Marks = len(j.latest.Marks), append(j.latest.Marks, start)
	}
	return &j.latest.Marks[i]
}

// search reads on from a mark, which it moves. The wanted items that it finds are settled, and no longer wanted.
func (t target) search(ctx context.Context, m *mark, wanted map[string]*connector.Item[*nats.Msg]) error {
	info, subject := t.CachedInfo(), t.subject
	info.Config.AllowDirect = false // so the client asks the leader, and not a replica that may lag
	if info.Config.SubjectTransform != nil {
		subject = ">"
	}
	m.end = cmp.Or(m.end, info.State.LastSeq)
	for m.Through < m.end && len(wanted) > 0 {
		stored, err := t.GetMsg(ctx, m.Through+1, jetstream.WithGetMsgSubject(subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			m.Through = m.end
			break
		} else if err != nil {
			return err
		}
		id := stored.Header.Get(jetstream.MsgIDHeader)
		if item := wanted[id]; item != nil {
			item.Written = true
			delete(wanted, id)
		}
		m.Through = stored.Sequence
	}
	return nil
}
