package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/base/bytesize"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Hardware is what a supervisor has besides slots.
type Hardware struct {
	// Class names its kind of hardware. A component is taken to run at one rate on all supervisors of a
	// class.
	Class string   `json:"class,omitempty"`
	Tags  []string `json:"tags,omitempty"`
	// Memory is how many bytes tasks may reserve.
	Memory int64 `json:"memory,omitempty"`
}

// Validate checks the names and the amounts.
func (h *Hardware) Validate() (err error) {
	if len(h.Tags) > spec.MaxTags || h.Memory < 0 || h.Memory > int64(bytesize.Max) {
		return fmt.Errorf("a supervisor has %d tags and %d bytes of memory; the limits are %d and %v", len(h.Tags), h.Memory, spec.MaxTags, bytesize.Max)
	}
	if h.Class != "" {
		err = validName("class", h.Class)
	}
	for _, tag := range h.Tags {
		err = errors.Join(err, validName("tag", tag))
	}
	return err
}

// Steering says how nimbus places a submission.
type Steering struct {
	Policy scheduler.Policy `json:"policy,omitempty"`
	Moves  Moves            `json:"moves,omitempty"`
	// Benchmark makes it begin with a benchmark, which runs each component on each class.
	Benchmark bool `json:"benchmark,omitempty"`
}

// Moves says when nimbus moves a topology by itself. It never does if the move might lose or repeat data.
type Moves string

// The settings. The empty setting is MovesAuto.
const (
	// MovesAuto moves it when that pays, to measure a class, and to share slots. It leaves a class that is being
	// measured as soon as it misses a live deadline there.
	MovesAuto Moves = "auto"
	// MovesExplore is MovesAuto, but measures each class in full.
	MovesExplore Moves = "explore"
	MovesNever   Moves = "never"
)

// Validate checks the settings against the valid spec that they are for.
func (st Steering) Validate(s *spec.Spec) error {
	switch anchor := s.WhyPinned(); {
	case st.Moves != "" && st.Moves != MovesAuto && st.Moves != MovesExplore && st.Moves != MovesNever:
		return fmt.Errorf("moves are %.40q; choose %s, %s or %s", st.Moves, MovesAuto, MovesExplore, MovesNever)
	case anchor != "" && (st.Benchmark || st.Moves == MovesExplore):
		return fmt.Errorf("measuring %s on each class would move it, and %s", s.Name, anchor)
	}
	return st.Policy.Validate()
}

// Width is how many workers a topology has, and how many slots each of them has.
type Width struct {
	Workers int `json:"workers"`
	Slots   int `json:"slots"`
}

// Total returns the slots of all the workers.
func (w Width) Total() int { return w.Workers * w.Slots }

// Width returns the submission's width.
func (s *Submission) Width() Width { return Width{s.Spec.Workers, s.Slots} }

// At returns a copy of s with another width.
func (s *Submission) At(w Width) Submission {
	resized := *s
	resized.Spec.Workers, resized.Slots = w.Workers, w.Slots
	return resized
}

// Placement is what nimbus knows and does about where a topology runs.
type Placement struct {
	Policy scheduler.Policy `json:"policy"`
	// Anchor says why nimbus will not move it by itself. It is empty if nimbus may.
	Anchor string `json:"anchor,omitempty"`
	// Pinned lists the components that would lose something in a move.
	Pinned []spec.Pinned `json:"pinned,omitempty"`
	// Moves counts the moves that nimbus has made, and Reason is why it made the latest.
	Moves  int    `json:"moves"`
	Reason string `json:"reason,omitempty"`
	// Has and Asked are set if it has fewer slots than it asked for.
	Has   Width `json:"has,omitzero"`
	Asked Width `json:"asked,omitzero"`
	// Settled is unset during a move or a trial.
	Settled bool  `json:"settled"`
	Trial   Trial `json:"trial,omitzero"`
	// Avoided lists the supervisors that it uses only if it has no other.
	Avoided []Avoidance `json:"avoided,omitempty"`
	// Rates is the throughput matrix, in the order of the components and then of the classes.
	Rates []Rate `json:"rates"`
}

// Avoidance says that a topology keeps off a supervisor for a while, since its workers have failed there.
type Avoidance struct {
	Supervisor string `json:"supervisor"`
	Topology   string `json:"topology"`
	// Cause is the latest of those failures.
	Cause string    `json:"cause"`
	Until time.Time `json:"until"`
}

// Trial is the latest series of moves that was made to measure components on classes.
type Trial struct {
	// ID is the id of the request for a benchmark. It is empty if nimbus is exploring.
	ID ID `json:"id,omitempty"`
	// Active is set until it ends. Rounds counts its placements.
	Active bool `json:"active,omitempty"`
	Rounds int  `json:"rounds,omitempty"`
	// Left is how many combinations of a component and a class have yet to be placed.
	Left int `json:"left,omitempty"`
}

// Rate is how many calls of a component one slot of a class makes in a second.
type Rate struct {
	Component string  `json:"component"`
	Class     string  `json:"class"`
	PerSecond float64 `json:"per_s"`
	// Source is benchmark, production, inferred or failed.
	Source string `json:"source"`
}

// Survey returns the status of a running topology, with all that is needed to plan for it.
func (c Client) Survey(ctx context.Context, name string) (Status, *advisor.Survey, error) {
	answer, err := ask(ctx, c, StatusSubject, Query{Name: name, Survey: true})
	switch {
	case err != nil || answer.Survey != nil:
	case answer.Status.State.Ended():
		err = fmt.Errorf("%s has %s, and this needs it to run; 'gale status %[1]s' shows the rates that were measured", name, answer.Status.State)
	default:
		err = fmt.Errorf("%s is %s, and not all of its workers run; see 'gale status %[1]s'", name, answer.Status.State)
	}
	return answer.Status, answer.Survey, err
}

// AwaitSurvey is [Client.Survey], but first waits a little for a topology that has only just started, or
// moved, to be measured.
func (c Client) AwaitSurvey(ctx context.Context, name string) (Status, *advisor.Survey, error) {
	const timeout = 5 * time.Second
	for waited := time.Duration(0); ; waited += Period {
		status, survey, err := c.Survey(ctx, name)
		soon := status.State == Running || status.State == Starting || status.State == Draining
		if !soon || waited >= timeout || survey != nil && survey.Usage.Span > 0 {
			return status, survey, err
		}
		if !wait.For(ctx, Period) {
			return status, nil, context.Cause(ctx)
		}
	}
}

// Benchmark runs each component of a topology on each class, and returns once the topology runs where it is
// to stay. With force it does so even if the moves may lose or repeat data.
func (c Client) Benchmark(ctx context.Context, name string, force bool, seen func(Status)) (Status, error) {
	status, err := c.change(ctx, name, Change{Action: ActBenchmark, Force: force})
	if err != nil {
		return status, err
	}
	return c.Settle(ctx, status.ID, seen)
}

// Settle returns once a submission is in no move or trial. It passes each status on the way to seen.
func (c Client) Settle(ctx context.Context, id ID, seen func(Status)) (Status, error) {
	for {
		answer, err := ask(ctx, c, StatusSubject, Query{ID: id})
		switch status := answer.Status; {
		case err != nil:
			return status, err
		case status.Placement.Settled:
			return status, nil
		case status.Failure != nil:
			return status, fmt.Errorf("%s failed while it was measured: %w", status.Name, status.Failure)
		case status.State.Ended():
			return status, errors.New(status.Name + " ended before it was measured on every class; its rates so far are kept")
		}
		seen(answer.Status)
		if !wait.For(ctx, Period) {
			return answer.Status, context.Cause(ctx)
		}
	}
}
