package nimbus

import (
	"context"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/outcome"
)

// Story is what became of one root that had an id.
type Story struct {
	// Run is the id of the submission that the root was in, and Spout names the component that emitted it.
	Run, Spout string
	// At is when it ended.
	At      time.Time
	Outcome outcome.Outcome
	Level   float64
	// Deadline is the time that it had, or 0.
	Latency, Deadline time.Duration
	// Followed is set if it asked to be.
	Followed bool
	// Sentence says why it missed, or what took most of its time. Error is the error of a miss.
	Sentence, Error string
	// Steps is its waterfall: the path that decided its outcome. If that does not go beyond the spout, Note says what is known.
	Steps []Step
	Note  string
}

// Step is a root's stay at one component. From Start, which counts from the start of the root's clock, it travelled,
// waited and ran, in that order.
type Step struct {
	Component                         string
	Worker                            int
	Start, Transit, Wait, Run, Budget time.Duration
}

// Stories returns the latest roots of a topology that had an id, up to eight, and the latest first. Nimbus keeps those
// that missed or asked to be followed, also once their worker has died or the topology has ended. It works with the
// read-only credential. If there is none, the error is an [ErrNotFound] that says what is kept.
func (c *Client) Stories(ctx context.Context, topology, id string) ([]Story, error) {
	if err := checkName(topology); err != nil {
		return nil, err
	}
	if err := control.CheckRootID(id); err != nil {
		return nil, mark(err, ErrInvalid)
	}
	found, err := ask(ctx, c, func(ctx context.Context) (explain.Story, error) { return c.session.Story(ctx, topology, "", id) })
	if is[control.NoStory](err) {
		return nil, mark(err, ErrNotFound)
	}
	var stories []Story
	for i := range found.Roots {
		stories = append(stories, newStory(&found.Roots[i]))
	}
	return stories, err
}

func newStory(r *explain.NamedRoot) Story {
	s := Story{
		Run: r.Run, Spout: r.Spout, At: r.At, Outcome: r.Outcome, Level: r.Level, Latency: r.Latency, Deadline: r.Deadline,
		Followed: r.Followed, Sentence: r.Sentence, Error: r.Error, Note: r.Note,
	}
	for _, step := range r.Steps {
		s.Steps = append(s.Steps, Step{
			Component: step.Component, Worker: step.Worker, Start: step.Start, Transit: step.Transit, Wait: step.Wait, Run: step.Run, Budget: step.Budget,
		})
	}
	return s
}
