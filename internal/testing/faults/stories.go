package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
)

// Told is the rule for the stories of requests.
const Told Rule = "a request that is followed or misses has one story, with the outcome that the ledger counts"

// sampledAsks is about how many of a pipeline's requests are looked up, among those that faults may have struck and again
// among the later ones.
const sampledAsks = 12

// Story is what nimbus tells of a request.
type Story struct {
	// Due is set if nothing has happened since the request that may lose its story.
	Due      bool
	Outcomes []outcome.Outcome
}

func followed(number int) bool { return number%3 == 0 }

func (o *outside) idOf(a *Ask) string { return fmt.Sprint(o.Name, ".", a.Number) }

func (o *outside) label(ctx context.Context, a *Ask) context.Context {
	if followed(a.Number) {
		return service.Follow(ctx, o.idOf(a))
	}
	return service.WithID(ctx, o.idOf(a))
}

// upsets is what loses stories: the death of workers, and that of the nodes that have them.
type upsets struct {
	leader   string
	restarts int
}

func (r *run) upsets() upsets {
	r.mu.Lock()
	defer r.mu.Unlock()
	u := upsets{leader: r.seen.Leader}
	for i := range r.seen.Topologies {
		u.restarts += r.seen.Topologies[i].Restarts
	}
	return u
}

// expectStories is called once the last fault has passed. It returns what looks requests up, once the topology has ended.
func (r *run) expectStories() (lookUp func()) {
	quiet, before := time.Now(), r.upsets()
	return func() {
		var lookups sync.WaitGroup
		defer lookups.Wait()
		undisturbed := r.upsets() == before
		for _, o := range r.outsides {
			var asks []*Ask
			o.with(func(record *Record) { asks = record.Asks })
			first := max(slices.IndexFunc(asks, func(a *Ask) bool { return a.Began.After(quiet) }), 0)
			for _, part := range [][]*Ask{asks[:first], asks[first:]} {
				for some := range slices.Chunk(part, len(part)/sampledAsks/3*3+1) { // a step that meets followed requests and others
					lookups.Go(func() { r.lookUpStory(o, some[0], undisturbed && some[0].Began.After(quiet)) })
				}
			}
		}
	}
}

func (r *run) lookUpStory(o *outside, a *Ask, due bool) {
	told, err := r.client.Story(r.ctx, jobName, "", o.idOf(a))
	_, unknown := errors.AsType[control.NoStory](err)
	s := Story{Due: due && (err == nil || unknown)}
	for i := range told.Roots {
		s.Outcomes = append(s.Outcomes, told.Roots[i].Outcome)
	}
	o.with(func(*Record) { a.Story = s })
}

// stories compares stories with what the callers were told, which [oracle.asks] compares with the ledger.
func (o *oracle) stories() string {
	for _, a := range o.Asks {
		got, told := a.Answer.Outcome, a.Story.Outcomes
		refused := errors.Is(a.Err, service.ErrUnavailable)
		// A remote answer may be lost, and a worker that stops may count a root after its caller has been told so.
		sure := !refused && got != outcome.Lost && (!a.Remote || got != outcome.Expired)
		kept := followed(a.Number) || !got.OnTime()
		switch {
		case len(told) > 1, len(told) == 1 && (refused || sure && !kept):
			return fmt.Sprintf("a request has a story too many: %+v", *a)
		case sure && len(told) == 1 && told[0] != got:
			return fmt.Sprintf("a story has the wrong outcome: %+v", *a)
		case sure && kept && a.Story.Due && len(told) == 0:
			return fmt.Sprintf("a request has no story: %+v", *a)
		}
	}
	return ""
}
