package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// Answered is the rule for requests.
const Answered Rule = "every request gets its own answer, or a miss, by its deadline"

const portName = "port"

// Port is a port beside a pipeline. Callers in every worker ask it.
type Port struct {
	// Tasks is 0 if the pipeline has none.
	Tasks    int
	Stage    Stage
	Fallback bool
	// Remote adds a caller in a process of its own.
	Remote bool
}

// Ask is a request and what came of it.
type Ask struct {
	Number int
	Began  time.Time
	Remote bool
	// Calm is set if it was asked during a hand-over that no fault disturbed.
	Calm bool
	// Returned is set with the rest.
	Returned bool
	Answer   service.Answer[int]
	Err      error
	Story    Story
}

// limit is the time that the request has.
func (a *Ask) limit() time.Duration {
	if a.Calm {
		return patience
	}
	return []time.Duration{20 * ms, 100 * ms, 300 * ms, time.Second}[a.Number%4]
}

// Some callers give up, and the bolt that answers fails some requests and is slow for others.
func givesUp(number int) bool   { return number%5 == 0 }
func fails(number int) bool     { return number%11 == 0 }
func isSlow(number int) bool    { return number%7 == 0 }
func answerTo(number int) int   { return 3*number + 1 }
func fallbackOf(number int) int { return -answerTo(number) }

// drawPorts has dice of its own, so that the rest of a scenario does not depend on it. No port can rewind.
func (s *Scenario) drawPorts() {
	d := dice{rand.New(rand.NewPCG(s.Seed, 19))}
	for i := range s.Job.Pipelines {
		if s.Job.Recovery != topology.Rewind && d.oneIn(2) {
			s.Job.Pipelines[i].Port = Port{Tasks: pick(d, 1, 2), Fallback: d.oneIn(2), Stage: Stage{
				Shape: pick(d, Single, Race, Join, Nested, Tapped), Grouping: pick(d, Shuffle, ByKey, All), Tasks: pick(d, 1, 2), Cost: ms, IO: pick(d, 0, 4),
			}}
			s.Job.Pipelines[i].Port.Remote = !d.oneIn(3)
		}
	}
}

// port adds the pipeline's port, if it has one, and starts the callers of this worker.
func (c code) port(b *topology.Builder) {
	if c.Port.Tasks == 0 {
		return
	}
	apart := code{newOutside(Pipeline{}), c.process} // so that requests do not pass for the pipeline's events
	port := service.AddPort(b, portName, func(in stream) topology.Stream[int] {
		return topology.AddBolt(b, "answer", apart.stage(b, "asked", c.Port.Stage, in).Shuffle(), bolt.Of(answer), topology.WaitsOnIO(8))
	}, topology.Parallelism(c.Port.Tasks))
	if c.Port.Fallback {
		port.Fallback(func(missed spout.Root[ID]) int { return fallbackOf(missed.Value.Offset) })
	}
	for i := 0; c.process != nil && i < 2; i++ {
		go func() {
			for wait.For(c.process.Context(), 200*ms) {
				c.ask(c.process.Context(), port, new(Ask))
			}
		}()
	}
}

func answer(call *bolt.Call[int], id ID) error {
	n := id.Offset
	if isSlow(n) && !wait.For(call.Context(), 200*ms) || fails(n) {
		return errors.New("no answer")
	}
	call.Emit(answerTo(n))
	return nil
}

func (o *outside) ask(ctx context.Context, port *service.Port[ID, int], a *Ask) {
	a.Began = time.Now()
	o.with(func(r *Record) { a.Number, r.Asks = len(r.Asks), append(r.Asks, a) })
	ctx, cancel := context.WithTimeout(ctx, a.limit())
	defer cancel()
	if givesUp(a.Number) {
		defer time.AfterFunc(2*ms, cancel).Stop()
	}
	got, err := port.Ask(o.label(ctx, a), ID{Offset: a.Number})
	o.with(func(*Record) { a.Returned, a.Answer, a.Err = true, got, err })
}

// answersAgain reports whether the port, if there is one, has finished a request of each kind of caller that began
// after a time.
func (o *outside) answersAgain(after time.Time) (yes bool) {
	o.with(func(r *Record) {
		answered := func(remote bool) bool {
			return slices.ContainsFunc(r.Asks, func(a *Ask) bool {
				return a.Remote == remote && a.Began.After(after) && a.Returned && a.Err == nil && !a.Answer.Fallback
			})
		}
		yes = o.Port.Tasks == 0 || answered(false) && (!o.Port.Remote || answered(true))
	})
	return yes
}

// drainPorts drains the topology once only its ports still read, since their input never ends. In a hand-over, spouts
// only seem to have ended.
func (r *run) drainPorts() {
	components := r.submission.Spec.Components
	if !slices.ContainsFunc(components, func(c spec.Component) bool { return c.Source.Port }) {
		return
	}
	await(func() bool {
		r.mended()
		s, err := r.client.Status(r.ctx, jobName)
		if err == nil && s.State == control.Running && onlyPortsRead(components, &s) {
			_, _ = r.client.Drain(r.ctx, s.ID) // it is tried again
		}
		return err == nil && s.State.Ended()
	})
}

func onlyPortsRead(components []spec.Component, s *control.Status) bool {
	for i, figures := range s.Stats.Components {
		if c := &components[i]; c.Kind == spec.Spout && !c.Source.Port && figures.Roots.Ended < c.Parallelism {
			return false
		}
	}
	return len(s.Stats.Components) > 0
}

// nameOf returns the full name of one of a pipeline's components.
func (r *run) nameOf(o *outside, name string) string {
	if len(r.outsides) > 1 {
		return spec.Qualify(o.Name, name)
	}
	return name
}

// rootsOf returns how one version's roots of one of a pipeline's spouts have ended.
func (r *run) rootsOf(s *control.Status, o *outside, name string) (roots stats.Roots) {
	if i := r.submission.Spec.Index(r.nameOf(o, name)); i >= 0 && i < len(s.Stats.Components) {
		roots = s.Stats.Components[i].Roots
	}
	return roots
}

// asks checks each request of a pipeline and, unless a worker has died with its count, the port's ledger.
func (o *oracle) asks() string {
	var told outcome.Ledger
	var unsure uint64
	for _, a := range o.Asks {
		if text := a.check(); text != "" {
			return fmt.Sprintf("%s: %+v", text, *a)
		}
		switch {
		case errors.Is(a.Err, service.ErrUnavailable):
		case a.Remote && a.Answer.Outcome == outcome.Expired: // the request or its answer may have been lost
			unsure++
		default:
			told.Emitted++
			told.Add(a.Answer.Outcome, 1)
		}
	}
	agrees := o.PortLedger.Settled() == o.PortLedger.Emitted && o.PortLedger.Emitted <= told.Emitted+unsure
	for each := outcome.Complete; each <= outcome.Lost; each++ {
		agrees = agrees && told.Count(each) <= o.PortLedger.Count(each)
	}
	if !o.Deaths && !agrees {
		return fmt.Sprintf("the callers were told %+v, apart from %d remote requests that expired, and the port counted %+v", told, unsure, o.PortLedger)
	}
	return ""
}

func (a *Ask) check() string {
	got := a.Answer
	_, missed := errors.AsType[*service.MissError](a.Err)
	switch {
	case !a.Returned || got.Latency > a.limit():
		return "a request was not answered by its deadline"
	case errors.Is(a.Err, service.ErrUnavailable):
	case missed != (a.Err != nil), got.Outcome.Finished() == (missed || got.Fallback):
		return "an answer's outcome does not fit its error"
	case got.Outcome.Finished() && (got.Value != answerTo(a.Number) || fails(a.Number)), got.Fallback && got.Value != fallbackOf(a.Number):
		return "a request got the wrong value"
	case !got.Outcome.Finished() && (got.Level != 0 || got.Component == ""):
		return "a miss has a level, or no component"
	}
	return ""
}
