package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/internal/rates"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

const (
	// While no rate shifts, one stretch in reviewEvery is learned from, and has the placement looked at.
	reviewEvery = 5
	// A shift is believed once two stretches in a row agree on it, or after mostDoubts that do not.
	mostDoubts = 3
	// A move for gain waits for rest after the start, or the move before. That doubles with each one
	// in a row, up to longestRest, so that no misjudgement keeps a topology on the move.
	rest, longestRest = 10 * time.Second, 10 * time.Minute
	// usualGap stands for the cost of a move until one has been made.
	usualGap = 2 * time.Second
)

// steer learns from a running topology's figures, and moves it to measure it or to speed it up.
func (j judge) steer() []Command {
	known := j.v.gauges[j.t.ID]
	if known == nil || known.workers[0].Generation != j.t.Generation || j.s.partner(j.t) != nil {
		return nil
	}
	g := *known
	commands := j.steerBy(&g)
	j.plan.reviews[j.t.ID] = g.review
	return commands
}

// steerBy is given a copy of the topology's gauge, and updates its review.
func (j judge) steerBy(g *gauge) []Command {
	course := &j.t.Course
	switch {
	case course.Probe && !course.Trial.Active:
		return j.move("it has been measured", 0)
	case course.Probe && j.t.troubled():
		return j.nextRound()
	case j.t.troubled() && !g.review.weighed && !j.t.vacant():
		if g.review.weighed = true; j.hasWayOut() {
			return j.move("its workers crash on a class", course.Streak+1)
		}
	}
	if learn := j.learn(g); learn != nil {
		return learn
	}
	if g.review.thin && j.v.reached(j.t, control.Opened) {
		g.review.thin = false
		if learn := j.glean(); learn != nil {
			return learn
		}
	}
	if !g.review.due || g.usage.Admitted == 0 || j.t.vacant() {
		return nil
	}
	g.review.due = false
	switch {
	case course.Trial.Active:
		return j.nextRound()
	case j.t.anchor() != "":
		return nil
	case j.t.explores() && j.s.planner().trial(j.t, j.t.held(), false).tried != nil:
		g.review.due = true
		return []Command{Try{ID: j.t.ID}}
	}
	return j.improve(g)
}

// learn takes in the latest stretch, if it is news.
func (j judge) learn(g *gauge) []Command {
	if g.review.fresh == nil {
		return nil
	}
	trial, source := j.t.Course.Trial, rates.Production
	if trial.Active && trial.ID != "" {
		source = rates.Benchmark
	}
	known, sample := j.s.profile(j.t.Spec.Name), g.review.fresh.Sample(source)
	if j.t.Course.Probe {
		known.Shun(sample, g.review.fresh.Failing())
	}
	if g.review.fresh = nil; len(sample.Rates) == 0 {
		g.review.due = g.review.due || trial.Active // a round that gives no rate must end too
		return nil
	}
	shifted := known.Shifted(sample)
	if shifted && !trial.Active && g.review.doubts < mostDoubts && (g.review.doubted == nil || g.review.doubted.Shifted(sample)) {
		g.review.doubted, g.review.doubts, g.review.due = sample, g.review.doubts+1, false
		return nil
	}
	g.review.due = trial.Active || shifted || g.review.doubted != nil || g.stretches%reviewEvery == 1 || len(known.Rates) == 0
	if g.review.doubted, g.review.doubts = nil, 0; !g.review.due || !trial.Active && !known.Adds(sample) {
		return nil
	}
	learn := j.record(sample)
	if trial.Active {
		// A task that a shuffle has passed over gets another chance, in a round that deals evenly.
		learn.Tried = slices.DeleteFunc(j.t.pairs(), func(p scheduler.Pair) bool {
			_, measured := sample.Rates[p.Component][p.Class]
			return !measured && sample.Rates[p.Component] != nil
		})
	}
	return []Command{learn}
}

// glean fills the gaps in a profile from all that the workers have done, warming up included. There is no
// better figure for a short run, or for one whose bolts have had nothing to do since its first moments.
func (j judge) glean() []Command {
	if j.t.Course.Trial.Active || !j.t.Policy().LearnsForLaterRuns {
		return nil
	}
	stretch, known := j.v.lifetime(j.t), j.s.profile(j.t.Spec.Name)
	if stretch == nil {
		return nil
	}
	news := known.Lacks(stretch.Sample(rates.Production))
	if len(news.Rates) == 0 && len(news.Flows) == 0 {
		return nil
	}
	return []Command{j.record(news)}
}

// blame shuns the components of a worker that has crashed, on its class, if they have never been seen
// to work there. Otherwise, or if the program has yet to run anywhere, the class is not the likely cause.
func (j judge) blame(d death) []Command {
	if d.crashes == 0 || !j.t.Stage.Established() || !j.t.Policy().LearnsForLaterRuns {
		return nil
	}
	known, sample := j.s.profile(j.t.Spec.Name), &rates.Profile{Rates: map[string]map[string]rates.Rate{}}
	known.Shun(sample, j.t.pairsOf(d.Worker.Index, j.t.components()[d.Worker.Index]))
	if sample = known.Lacks(sample); len(sample.Rates) == 0 {
		return nil
	}
	return []Command{j.record(sample)}
}

// hasWayOut reports whether the topology is on a class that it shuns, and may move to one that it does not.
func (j judge) hasWayOut() bool {
	if j.t.anchor() != "" || !j.t.rested(j.step.At) || !slices.ContainsFunc(j.t.pairs(), j.s.profile(j.t.Spec.Name).Shuns) {
		return false
	}
	now, best := j.s.forecasts(j.t)
	return pays(now, best, now.PerSecond, 0)
}

// record returns the command that takes a sample into the topology's profile.
func (j judge) record(sample *rates.Profile) Learn {
	known := j.s.Knowledge[j.t.Spec.Name]
	return Learn{Step: j.step, Profile: known.Profile.Of(&j.t.Spec).Learn(sample), After: known.Revision}
}

// nextRound moves on to the pairs that a trial has yet to measure, or ends it.
func (j judge) nextRound() []Command {
	if j.s.planner().trial(j.t, j.t.held(), true).tried != nil {
		return j.move("to measure its components on other classes", 0)
	}
	commands := []Command{Settle{j.step}}
	if now, best := j.s.forecasts(j.t); j.t.Course.Probe || !j.t.vacant() && pays(now, best, now.PerSecond, j.t.gap()) {
		commands = append(commands, j.move("it has been measured", 0)...)
	}
	return commands
}

// improve moves the topology if another placement would pay for that.
func (j judge) improve(g *gauge) []Command {
	t, streak := j.t, j.t.streak(j.step.At)
	if !t.rested(j.step.At) {
		g.review.due = g.stretches > 1 && t.stillFor(j.step.At) < rest // so that an early shift is not passed over
		return nil
	}
	// Planning takes time, so first ask whether any plan could pay.
	survey := j.s.survey(t)
	now := scheduler.Predict(survey.Supervisors, &survey.Job, survey.Placement)
	if !pays(now, scheduler.Forecast{PerSecond: 1e3 * now.PerSecond}, g.usage.Admitted+g.usage.Shed, 0) {
		return nil
	}
	switch now, best := j.s.forecasts(t); {
	case !pays(now, best, g.usage.Admitted+g.usage.Shed, t.gap()):
		return nil
	case now.Late && !best.Late:
		return j.move("another placement is predicted to keep the deadline", streak+1)
	default:
		return j.move(fmt.Sprintf("another placement is predicted to finish %.0f%% more roots", 100*(best.PerSecond/now.PerSecond-1)), streak+1)
	}
}

// stillFor returns the time since t started, or was last moved.
func (t *Topology) stillFor(now time.Time) time.Duration {
	return min(now.Sub(t.Started), now.Sub(t.Course.Moved))
}

// rested reports whether t may be moved for its own gain.
func (t *Topology) rested(now time.Time) bool {
	return t.stillFor(now) >= min(rest<<min(t.Course.Streak, 10), longestRest)
}

// streak returns how many such moves in a row still count against t.
func (t *Topology) streak(now time.Time) int {
	if t.stillFor(now) > 2*longestRest {
		return 0
	}
	return t.Course.Streak
}

func (j judge) move(reason string, streak int) []Command {
	return []Command{Move{Step: j.step, Reason: reason, Streak: streak}}
}

// anchor says why nimbus does not move t unasked, if it does not.
func (t *Topology) anchor() string {
	switch {
	case t.Steering.Moves == control.MovesNever:
		return "it was submitted to stay where it is"
	case t.Steering.Policy != "" && t.Steering.Policy != scheduler.Fastest:
		return fmt.Sprint("its placement is ", t.Steering.Policy)
	}
	return t.Spec.Anchor()
}

// explores reports whether t may be moved only to learn from it. A live source's tuples would
// expire in the gap, or on a slow class.
func (t *Topology) explores() bool {
	return t.Steering.Moves == control.MovesExplore ||
		!slices.ContainsFunc(t.Spec.Components, func(c spec.Component) bool { return c.Source.Live && c.Source.Deadline > 0 })
}

func (t *Topology) gap() time.Duration {
	if t.Gap == 0 {
		return usualGap
	}
	return t.Gap
}

func (t *Topology) vacant() bool {
	return slices.ContainsFunc(t.Workers, func(w Worker) bool { return w.Vacant })
}

// troubled reports whether a worker of the generation has died.
func (t *Topology) troubled() bool {
	return slices.ContainsFunc(t.Workers, func(w Worker) bool { return w.Incarnation > 0 })
}

// pairs returns each component with each class that it has a task on.
func (t *Topology) pairs() (pairs []scheduler.Pair) {
	for worker, components := range t.components() {
		pairs = append(pairs, t.pairsOf(worker, components)...)
	}
	return pairs
}

func (t *Topology) pairsOf(worker int, components []int) (pairs []scheduler.Pair) {
	for _, c := range components {
		pairs = append(pairs, scheduler.Pair{Component: t.Spec.Components[c].Name, Class: t.Workers[worker].Class})
	}
	return pairs
}

// benchmark returns the command that begins one, or none if it has begun, or why it is refused.
func (s *State) benchmark(t *Topology, c control.Change) ([]Command, error) {
	switch trial, anchor := t.Course.Trial, t.Spec.Anchor(); {
	case trial.ID == c.ID, trial.Active && trial.ID != "" && t.live():
		return nil, nil
	case !t.live():
		return nil, errEnded(t)
	case s.partner(t) != nil:
		return nil, errBeingReplaced(t)
	case t.Paused:
		return nil, fmt.Errorf("%s is paused, so there is nothing to measure; run 'gale resume %[1]s' first", t.Spec.Name)
	case anchor != "" && !c.Force:
		return nil, fmt.Errorf("a benchmark moves %s, and %s. With --force it is moved all the same", t.Spec.Name, anchor)
	}
	return []Command{Try{ID: t.ID, Request: c.ID}}, nil
}

// A move must pay for itself within payback, and gain at least leastGain, which noise does not explain.
const (
	payback   = time.Minute
	leastGain = 0.1
	// A bottleneck that is busy for less than this share of its time holds nothing up.
	saturated = 0.75
)

// pays reports whether to move a job that takes roots at the given rate from one placement to
// another, if that stops it for the length of gap.
func pays(from, to scheduler.Forecast, rootsPerSecond float64, gap time.Duration) bool {
	if from.Late != to.Late {
		return from.Late
	}
	gain := to.PerSecond/from.PerSecond - 1
	return from.PerSecond > 0 && rootsPerSecond >= saturated*from.PerSecond && gain >= leastGain &&
		gain*payback.Seconds() > (1+gain)*gap.Seconds()
}
