package control

import (
	"context"
	"errors"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/internal/observe/story"
	"github.com/gale-stream/gale/internal/observe/trace"
)

// StorySubject is where the leader takes a [StoryQuery], and StoriesSubjects matches the [Stories] of all workers.
const (
	StorySubject    = "gale.nimbus.story"
	StoriesSubjects = "gale.run.*.*.*.stories"
)

// StoriesSubject is where the worker sends its [Stories] to every node of nimbus.
func (w WorkerID) StoriesSubject() string { return w.subject("stories") }

// ArchivedSubject is where the leader tells the worker the number of a batch that it has.
func (w WorkerID) ArchivedSubject() string { return w.subject("archived") }

// Stories is a worker's batch of records of roots. The worker repeats it until the leader has it.
type Stories struct {
	Worker WorkerID    `json:"worker"`
	Batch  story.Batch `json:"batch"`
}

// StoryQuery asks for the roots with an id: in the run that [Query] would find, or without a Run in all that have the name.
type StoryQuery struct {
	Name string    `json:"name"`
	Run  string    `json:"run,omitempty"`
	Key  story.Key `json:"key"`
}

// FoundStory answers a [StoryQuery]. Its story has no id, and may have no roots. Gaps is of the latest run.
type FoundStory struct {
	Story explain.Story `json:"story"`
	Gaps  story.Gaps    `json:"gaps,omitzero"`
}

// CheckRootID returns why no root can have an id, or nil.
func CheckRootID(id string) error {
	if id == "" {
		return errors.New("the id is empty; give the one that the spout or the caller gave the root")
	}
	return trace.CheckID(id)
}

// NoStory is the error for an id of which nimbus has no record. It says which roots are kept.
type NoStory string

func (e NoStory) Error() string { return string(e) }

// Story returns what became of a topology's roots with an id, in one run or, if that is empty, in all. A record takes
// a moment to reach nimbus, so Story asks a few times before it fails with [NoStory].
func (c Client) Story(ctx context.Context, name, run, id string) (explain.Story, error) {
	const tries = 3
	if err := errors.Join(validName("topology's name", name), CheckRootID(id)); err != nil {
		return explain.Story{}, err
	}
	for try := 1; ; try++ {
		answer, err := ask(ctx, c, StorySubject, StoryQuery{Name: name, Run: run, Key: story.KeyOf(id)})
		switch found := answer.Story; {
		case err != nil:
			return explain.Story{}, err
		case len(found.Story.Roots) > 0:
			found.Story.ID = id
			return found.Story, nil
		case try == tries:
			return explain.Story{}, NoStory(explain.NoStory(name, id, found.Gaps))
		case !wait.For(ctx, Period):
			return explain.Story{}, context.Cause(ctx)
		}
	}
}
