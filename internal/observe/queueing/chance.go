package queueing

import (
	"time"

	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
)

// steps is the number of steps into which a deadline is divided.
const steps = 500

// law is the distribution of a time: element i is the chance that it is at most i steps.
type law [steps + 1]float64

var instant = func() (l law) {
	for i := range l {
		l[i] = 1
	}
	return l
}()

// lawOf scales the durations to the given mean, and rounds each to the nearest step. With no durations, the time
// is zero.
func lawOf(h stats.Histogram, mean, deadline time.Duration) *law {
	if h.Mean() == 0 {
		return &instant
	}
	l, total, scale := new(law), float64(h.Count()), float64(mean)/float64(h.Mean())*steps/float64(deadline)
	for _, b := range h {
		if step := float64(b.UpTo)*scale + 0.5; step < steps+1 {
			l[int(step)] += float64(b.Count) / total
		}
	}
	for i := range steps {
		l[i+1] += l[i]
	}
	return l
}

// then is the serial fork: the sum of two times.
func (l *law) then(next *law) *law {
	sum, before := new(law), 0.0
	for i, upTo := range l {
		for j := i; upTo > before && j <= steps; j++ {
			sum[j] += (upTo - before) * next[j-i]
		}
		before = upTo
	}
	return sum
}

func (l *law) combine(other *law, f func(a, b float64) float64) *law {
	out := new(law)
	for i := range out {
		out[i] = f(l[i], other[i])
	}
	return out
}

// slower is the concurrent fork.
func (l *law) slower(other *law) *law {
	return l.combine(other, func(a, b float64) float64 { return a * b })
}

// quorum is the time until so many of some branches have ended. With one, that is the conditional fork, for which
// the paper's Eq. 6 repeats the concurrent fork's formula instead.
func quorum(branches []*law, needs int) *law {
	var l law
	ended := make([]float64, len(branches)+1) // the chance that exactly so many have
	for step := range l {
		clear(ended)
		ended[0] = 1
		for _, branch := range branches {
			for n := len(branches); n > 0; n-- {
				ended[n] += (ended[n-1] - ended[n]) * branch[step]
			}
			ended[0] *= 1 - branch[step]
		}
		for _, chance := range ended[needs:] {
			l[step] += chance
		}
	}
	return &l
}

// sometimes returns a time that follows the law with the given probability, and is otherwise zero.
func (l *law) sometimes(chance float64) *law {
	return l.combine(&instant, func(a, b float64) float64 { return chance*a + (1-chance)*b })
}

// chance returns the probability that a root which waits in no queue is complete by its deadline, or nil if no
// spout has a deadline. Calls are assumed to be independent.
func (o *Observed) chance() *float64 {
	handled, fanOut := o.Flows()
	byDeadline := map[time.Duration][]*law{}
	var roots, onTime float64
	for i := range o.Spec.Components {
		source := o.Spec.Components[i].Source
		if within := source.Deadline - source.Margin; within > 0 {
			if byDeadline[within] == nil {
				byDeadline[within] = o.laws(within, fanOut)
			}
			roots, onTime = roots+handled[i], onTime+handled[i]*byDeadline[within][i][steps]
		}
	}
	if roots == 0 {
		return nil
	}
	const rounding = 1e-12
	return new(min(1, onTime/roots+rounding))
}

// laws returns, for each component, the time from its call to the end of its branch or its root.
func (o *Observed) laws(deadline time.Duration, fanOut []float64) []*law {
	edges, leaving := o.Spec.Edges(), make([][]int, len(o.Spec.Components))
	var sent uint64
	for i, e := range edges {
		if e.Grouping != spec.Return {
			leaving[e.From] = append(leaving[e.From], i)
		}
	}
	for i := range leaving {
		sent += o.Stats.Components[i].Emitted
	}
	network := o.Stats.Hops.Network
	hop := lawOf(network, network.Mean(), deadline).sometimes(min(1, float64(o.Stats.Sent.Extended)/float64(max(sent, 1))))

	laws := make([]*law, len(leaving))
	after := func(component int, reads func(output string) bool) *law {
		all := &instant
		for _, i := range leaving[component] {
			if reads(edges[i].Output) {
				all = all.slower(hop.then(laws[edges[i].To]).sometimes(min(fanOut[i], 1)))
			}
		}
		return all
	}
	for i := len(laws) - 1; i >= 0; i-- {
		c, profile, own := &o.Spec.Components[i], &o.Stats.Components[i].Profile, &instant
		if c.Calls.Shadow == 0 { // a root is finished on entering a shadow store
			own = lawOf(profile.Lengths, profile.Mean(), deadline)
		}
		if c.Kind.IsGate() {
			var branches []*law
			for b := range c.Returns {
				branches = append(branches, after(i, func(output string) bool { return output == spec.BranchOutput(b) }))
			}
			own = quorum(branches, o.Spec.AnswersNeeded(i))
		}
		laws[i] = own.then(after(i, func(output string) bool { return output == spec.MainOutput || c.Kind == spec.Bolt }))
	}
	return laws
}
