package control

import (
	"cmp"
	"context"
	"errors"

	"github.com/gale-stream/gale/internal/observe/history"
)

// Find returns the status that a query asks for, which must name a topology.
func (c Client) Find(ctx context.Context, q Query) (Status, error) {
	if err := q.check(); err != nil {
		return Status{}, err
	}
	answer, err := ask(ctx, c, StatusSubject, q)
	return answer.Status, err
}

func (q *Query) check() error {
	return errors.Join(validName("topology's name", q.Name), validName("run's id", cmp.Or(q.Run, "any")))
}

// History returns the last hour of a topology's figures: of the run that the query names, or else of all its runs.
func (c Client) History(ctx context.Context, q Query) (history.History, error) {
	if err := q.check(); err != nil {
		return history.History{}, err
	}
	answer, err := ask(ctx, c, HistorySubject, q)
	return answer.History, err
}

// Events returns the events that a filter chooses, oldest first. Its Run may be shortened, as in a [Query].
func (c Client) Events(ctx context.Context, f history.Filter) ([]history.Event, error) {
	if f.Topology != "" || f.Run != "" {
		if err := (&Query{Name: f.Topology, Run: f.Run}).check(); err != nil {
			return nil, err
		}
	}
	answer, err := ask(ctx, c, EventsSubject, f)
	return append([]history.Event{}, answer.Events...), err
}
