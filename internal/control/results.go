package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/spec"
)

// ResultsSubject is where the leader answers a [Query] with [Results]. They hold a program's arguments
// and variables, so only the full credential may ask.
const ResultsSubject = "gale.results"

// Results is all that it takes to print a submission's results, apart from the values of its outboxes.
// The store keeps it for longer than nimbus remembers the submission.
type Results struct {
	Program Program   `json:"program"`
	Spec    spec.Spec `json:"spec"`
	// Graph is the [Fingerprint] of what the program builds.
	Graph  string `json:"graph"`
	Status Status `json:"status"`
	// Revision is nimbus's revision when the submission last changed. It orders submissions with one name.
	Revision uint64    `json:"revision"`
	Ended    time.Time `json:"ended,omitzero"`
	// Values says which outbox values the store has. It is never older than Status.State.
	Values Span `json:"values"`
}

// Span describes the values that a submission has sent to the store, which numbers them from 1.
type Span struct {
	// Sent counts them. The first Dropped of them have made room for later ones.
	Sent    uint64 `json:"sent"`
	Dropped uint64 `json:"dropped,omitempty"`
}

// Results returns the results of the submission that a query names.
func (c Client) Results(ctx context.Context, q Query) (*Results, error) {
	answer, err := ask(ctx, c, ResultsSubject, q)
	switch r := answer.Results; {
	case errors.Is(err, ErrUnavailable):
		return nil, fmt.Errorf("%w\nresults also need the store of those nodes to be in order; see 'gale node list'", err)
	case err != nil:
		return nil, err
	case r == nil:
		return nil, errors.New("nimbus has answered with no results")
	case r.Status.State.Ended():
		return r, nil
	}
	// Only a status has the figures of running workers. One that has ended since may have sent more.
	live, err := ask(ctx, c, StatusSubject, Query{ID: answer.Results.Status.ID})
	if err == nil && !live.Status.State.Ended() {
		answer.Results.Status = live.Status
	}
	return answer.Results, err
}
