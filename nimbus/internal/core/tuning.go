package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/planner"
	"github.com/gale-stream/gale/nimbus/internal/rates"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

const (
	// While no rate shifts, one interval in reviewEvery is recorded, and has the placement looked at.
	reviewEvery = 5
	// A shift is believed once two intervals in a row agree on it, or after maxUnconfirmed that do not.
	maxUnconfirmed = 3
	// usualGap stands for the cost of a move until one has been made.
	usualGap = 2 * time.Second
)

// review is how far [Next] has come with one gauge's measurements.
type review struct {
	// unread is the latest interval, until Next has looked at it.
	unread *rates.Interval
	// sparse is set when an interval has too few calls or roots, until the gaps in the profile are filled.
	sparse bool
	// shift is a sample whose rates have shifted, and that awaits confirmation. unconfirmed counts such
	// samples in a row.
	shift       *rates.Profile
	unconfirmed int
	// due is set when the placement is to be looked at.
	due bool
	// crashConsidered is set once a move has been considered for the crash that led to this set of workers.
	crashConsidered bool
	// abandoned is set once a round of a trial has been seen to miss a live deadline.
	abandoned bool
}

// tuner records a running topology's rates, and moves the topology to measure it or to speed it up. It works
// on a copy of the topology's gauge.
type tuner struct {
	reconciler
	gauge
}

// tune runs a tuner, and notes its review in the plan.
func (r reconciler) tune() []state.Command {
	g := r.v.gauges[r.t.ID]
	if g == nil || g.workers[0].Generation != r.t.Generation || r.s.OtherVersion(r.t) != nil {
		return nil
	}
	tn := tuner{r, *g}
	commands := tn.decide()
	r.plan.reviews[r.t.ID] = tn.review
	return commands
}

func (r *tuner) decide() []state.Command {
	t, m := r.t, &r.t.Movement
	crashed := slices.ContainsFunc(t.Workers, func(w state.Worker) bool { return w.Incarnation > 0 })
	switch {
	case m.TrialRound && !m.Trial.Active:
		return r.move("its rates have been measured", 0)
	case m.TrialRound && (crashed || r.review.abandoned):
		return r.nextRound()
	case m.TrialRound && r.missesDeadline():
		r.review.abandoned = true
		if commands := r.recordMissingRates(); commands != nil {
			return commands
		}
		return r.nextRound()
	case crashed && !r.review.crashConsidered && !t.HasVacancy():
		r.review.crashConsidered = true
		if r.canLeaveFailedClass() {
			return r.move("its workers crash on a class of hardware", m.Streak+1)
		}
	}
	if commands := r.readInterval(); commands != nil {
		return commands
	}
	if r.review.sparse && r.v.allReached(t, control.Opened) {
		r.review.sparse = false
		if commands := r.fillRateGaps(); commands != nil {
			return commands
		}
	}
	if !r.review.due || r.usage.Admitted == 0 || t.HasVacancy() {
		return nil
	}
	r.review.due = false
	switch {
	case m.Trial.Active:
		return r.nextRound()
	case planner.WhyUnmovable(t) != "":
		return nil
	case planner.ShouldExplore(r.s, t):
		r.review.due = true
		return []state.Command{state.BeginTrial{ID: t.ID}}
	}
	return r.moveIfItPays()
}

// readInterval records the rates of the latest interval, if they are worth it, and decides whether the
// placement is due to be looked at.
func (r *tuner) readInterval() []state.Command {
	rv, m, interval := &r.review, &r.t.Movement, r.review.unread
	if interval == nil {
		return nil
	}
	rv.unread = nil
	source := rates.Production
	if m.Benchmarking() {
		source = rates.Benchmark
	}
	known, sample := r.s.Profile(r.t.Spec.Name), interval.Sample(source)
	if m.TrialRound {
		known.MarkFailed(sample, interval.Failing())
	}
	if len(sample.Rates) == 0 {
		rv.due = rv.due || m.Trial.Active // a round that gives no rate must end too
		return nil
	}
	shifted := known.Shifted(sample)
	if shifted && !m.Trial.Active && rv.unconfirmed < maxUnconfirmed && (rv.shift == nil || rv.shift.Shifted(sample)) {
		rv.shift, rv.unconfirmed, rv.due = sample, rv.unconfirmed+1, false
		return nil
	}
	rv.due = m.Trial.Active || shifted || rv.shift != nil || r.intervals%reviewEvery == 1 || len(known.Rates) == 0
	rv.shift, rv.unconfirmed = nil, 0
	if !rv.due || !m.Trial.Active && !known.Differs(sample) {
		return nil
	}
	record := r.recordRates(sample)
	if m.Trial.Active {
		// A task that a shuffle has passed over gets another chance, in a round that deals tuples evenly.
		record.Tried = slices.DeleteFunc(r.t.Combinations(), func(p scheduler.Combination) bool {
			_, measured := sample.Rates[p.Component][p.Class]
			return !measured && sample.Rates[p.Component] != nil
		})
	}
	return []state.Command{record}
}

// missesDeadline reports whether a round that nobody has asked for costs a live spout more roots than its
// guarantee allows. It goes by all roots since the round began, so that it can tell within a report or two.
func (r *tuner) missesDeadline() bool {
	const minMissed, minFraction = 2, 0.02 // less may be chance
	t := r.t
	if t.Movement.Benchmarking() || t.Steering.Moves == control.MovesExplore || !r.v.allReached(t, control.Opened) {
		return false
	}
	for i := range t.Spec.Components {
		source := &t.Spec.Components[i].Source
		if !source.Live {
			continue
		}
		var missed, settled uint64
		for w := range t.Workers {
			if figures := r.v.report(t.WorkerID(w)).Stats.Components; i < len(figures) {
				ledger := &figures[i].Roots.Ledger
				missed, settled = missed+ledger.Late+ledger.Rejected+ledger.Expired+ledger.Shed, settled+ledger.Settled()
			}
		}
		if missed >= minMissed && float64(missed) > max(1-source.Guarantee, minFraction)*float64(settled) {
			return true
		}
	}
	return false
}

// canLeaveFailedClass reports whether a component is on a class where it has failed, and may move off it.
func (r *tuner) canLeaveFailedClass() bool {
	t := r.t
	if planner.WhyUnmovable(t) != "" || !planner.CooledDown(t, r.now) || !slices.ContainsFunc(t.Combinations(), r.s.Profile(t.Spec.Name).HasFailed) {
		return false
	}
	present, best := planner.Forecasts(r.s, t)
	return planner.Pays(present, best, present.PerSecond, 0)
}

// nextRound moves on to the combinations that a trial has yet to measure, or ends the trial.
func (r *tuner) nextRound() []state.Command {
	if planner.HasNextRound(r.s, r.t) {
		return r.move("to measure its components on other classes", 0)
	}
	commands := []state.Command{state.EndTrial{Step: r.step}}
	present, best := planner.Forecasts(r.s, r.t)
	if r.t.Movement.TrialRound || !r.t.HasVacancy() && planner.Pays(present, best, present.PerSecond, r.expectedGap()) {
		commands = append(commands, r.move("its rates have been measured", 0)...)
	}
	return commands
}

// moveIfItPays moves the topology if another placement would make up for the gap.
func (r *tuner) moveIfItPays() []state.Command {
	t, offered := r.t, r.usage.Admitted+r.usage.Shed
	if !planner.CooledDown(t, r.now) {
		r.review.due = r.intervals > 1 && planner.SinceMove(t, r.now) < planner.Cooldown // so that an early shift is not passed over
		return nil
	}
	// Planning takes time, so first ask whether any plan could pay.
	survey := planner.Survey(r.s, t)
	present := scheduler.Predict(survey.Supervisors, &survey.Job, survey.Placement)
	if !planner.Pays(present, scheduler.Forecast{PerSecond: 1e3 * present.PerSecond}, offered, 0) {
		return nil
	}
	present, best := planner.Forecasts(r.s, t)
	if !planner.Pays(present, best, offered, r.expectedGap()) {
		return nil
	}
	reason := fmt.Sprintf("another placement is predicted to finish %.0f%% more roots", 100*(best.PerSecond/present.PerSecond-1))
	if present.Late && !best.Late {
		reason = "another placement is predicted to keep the deadline"
	}
	return r.move(reason, planner.Streak(t, r.now)+1)
}

func (r *tuner) expectedGap() time.Duration { return cmp.Or(r.t.Gap, usualGap) }

func (r *tuner) move(reason string, streak int) []state.Command {
	return []state.Command{state.Move{Step: r.step, Reason: reason, Streak: streak}}
}

// fillRateGaps records the rates that the profile lacks, from all that the workers have done, warming up
// included. There is no better figure for a short run, or for bolts that have been idle since its first moments.
func (r reconciler) fillRateGaps() []state.Command {
	if r.t.Movement.Trial.Active || !r.t.Policy().LearnsForLaterRuns {
		return nil
	}
	return r.recordMissingRates()
}

func (r reconciler) recordMissingRates() []state.Command {
	interval := r.v.sinceLaunch(r.t)
	if interval == nil {
		return nil
	}
	missing := r.s.Profile(r.t.Spec.Name).Missing(interval.Sample(rates.Production))
	if len(missing.Rates) == 0 && len(missing.Flows) == 0 {
		return nil
	}
	return []state.Command{r.recordRates(missing)}
}

// markFailedClass marks the components of a crashed worker as failed on its class, if they have never been
// seen to work there. If they have, or the program has yet to run anywhere, the class is not the likely cause.
func (r reconciler) markFailedClass(d death) []state.Command {
	t := r.t
	if d.crashes == 0 || !t.Stage.Established() || !t.Policy().LearnsForLaterRuns {
		return nil
	}
	known, sample := r.s.Profile(t.Spec.Name), &rates.Profile{Rates: map[string]map[string]rates.Rate{}}
	known.MarkFailed(sample, t.CombinationsOf(d.Worker.Index, t.ComponentsByWorker()[d.Worker.Index]))
	missing := known.Missing(sample)
	if len(missing.Rates) == 0 {
		return nil
	}
	return []state.Command{r.recordRates(missing)}
}

// recordRates returns the command that takes a sample into the topology's profile.
func (r reconciler) recordRates(sample *rates.Profile) state.RecordRates {
	known := r.s.Measurements[r.t.Spec.Name]
	return state.RecordRates{Step: r.step, Profile: known.Profile.For(&r.t.Spec).Learn(sample), After: known.Revision}
}
