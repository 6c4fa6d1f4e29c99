package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
)

// A submission's [control.Results] are filed on gale.blob.results.NAME.ID, when it begins and when it ends.
const resultsPrefix = prefix + "results."

// The results of an ended submission, values included, are kept for ResultsLifetime, unless it is not
// among the latest resultsPerName of its name or the latest resultsInAll.
const (
	ResultsLifetime = 7 * 24 * time.Hour
	resultsPerName  = 10
	resultsInAll    = 1000
)

func resultsSubject(name string, id control.ID) string {
	return resultsPrefix + name + "." + string(id)
}

// FileResults stores a submission's results. If the submission has not ended, it overwrites nothing. It tries only
// once.
func (s *Store) FileResults(ctx context.Context, r *control.Results) error {
	data, err := control.Encode(r)
	if err != nil {
		return err
	}
	subject := resultsSubject(r.Status.Name, r.Status.ID)
	if r.Status.State.Ended() {
		_, err = s.js.Publish(subject, data, nats.Context(ctx))
	} else if err = s.create(ctx, subject, data); errors.Is(err, errTaken) {
		return nil
	}
	return err
}

// FindResults returns the filed results that a valid query names, or [ErrNotFound]. It is for
// submissions that nimbus has forgotten. It tries only once.
func (s *Store) FindResults(ctx context.Context, q control.Query) (found *control.Results, err error) {
	filter := resultsSubject(q.Name, "*")
	if q.ID != "" {
		filter = resultsSubject("*", q.ID)
	}
	err = s.eachResults(ctx, filter, func(r *control.Results) error {
		if found == nil || r.Revision > found.Revision {
			found = r
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, ErrNotFound
	case !found.Status.State.Ended():
		return found, s.giveUp(ctx, found, time.Now())
	}
	return found, nil
}

// giveUp marks as ended, and stores again, the results of a submission that nimbus forgot before its end was
// stored.
func (s *Store) giveUp(ctx context.Context, r *control.Results, now time.Time) (err error) {
	r.Status.State, r.Ended = control.Failed, now
	r.Status.Failure = &control.Failure{Text: "how the topology ended is not known: the cluster or its store was down from then until nimbus had forgotten it"}
	if r.Values, err = s.Span(ctx, r.Status.ID); err != nil {
		return err
	}
	return s.FileResults(ctx, r)
}

func (s *Store) eachResults(ctx context.Context, filter string, f func(*control.Results) error) error {
	subjects, err := s.subjects(ctx, filter)
	if err != nil {
		return err
	}
	for _, subject := range subjects {
		// A replica may not have heard of the end yet, so the leader is asked.
		msg, err := s.js.GetLastMsg(Stream, subject, nats.Context(ctx))
		if errors.Is(err, nats.ErrMsgNotFound) {
			continue
		} else if err != nil {
			return err
		}
		r, err := control.Decode[control.Results](msg.Data)
		if err == nil {
			err = f(&r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// SweepResults deletes the results and values that are too old or too many, and returns their submissions. It
// keeps those of the submissions that nimbus still remembers.
func (s *Store) SweepResults(ctx context.Context, remembered func(control.ID) bool, now time.Time) (deleted []control.ID, err error) {
	type ending struct {
		name     string
		id       control.ID
		at       time.Time
		revision uint64
	}
	var endings []ending
	err = s.eachResults(ctx, resultsSubject("*", "*"), func(r *control.Results) (err error) {
		if !r.Status.State.Ended() && !remembered(r.Status.ID) {
			err = s.giveUp(ctx, r, now)
		}
		if r.Status.State.Ended() {
			endings = append(endings, ending{r.Status.Name, r.Status.ID, r.Ended, r.Revision})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(endings, func(a, b ending) int { return cmp.Compare(b.revision, a.revision) })
	kept, keptOf := 0, map[string]int{}
	for _, e := range endings {
		if remembered(e.id) || now.Sub(e.at) <= ResultsLifetime && keptOf[e.name] < resultsPerName && kept < resultsInAll {
			kept++
			keptOf[e.name]++
			continue
		}
		// The values go first, since only their results lead a sweep to them.
		for _, filter := range []string{entrySubjects(e.id), resultsSubject(e.name, e.id)} {
			if err := s.js.PurgeStream(Stream, &nats.StreamPurgeRequest{Subject: filter}, nats.Context(ctx)); err != nil {
				return deleted, err
			}
		}
		deleted = append(deleted, e.id)
	}
	return deleted, nil
}
