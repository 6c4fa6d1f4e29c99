package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
)

// Seamless is the rule for a hand-over that no fault disturbs.
const Seamless Rule = "a replacement or a rebalance loses no request"

// handOverCalmly replaces or rebalances a topology that has healed, while its ports are asked from another process. It
// returns what does not happen, or "".
func (r *run) handOverCalmly(f *Fault) (stuck string) {
	pinned := slices.ContainsFunc(r.job.Pipelines, func(p Pipeline) bool { return p.Sink.Pinned })
	if pinned && f.Kind == Rebalance {
		return r.drainFirst(f)
	}
	ctx, stop := context.WithCancel(system.With(r.ctx, r.world.Host("front")))
	defer stop()
	var callers sync.WaitGroup
	ports := 0
	for _, o := range r.outsides {
		if !o.Port.Remote {
			continue
		}
		port, err := service.Dial[ID, int](ctx, r.file, jobName, r.nameOf(o, portName))
		if err != nil {
			return fmt.Sprint("a port that has healed cannot be dialled: ", err)
		}
		defer port.Close()
		ports++
		callers.Go(func() {
			for wait.For(ctx, 25*ms) {
				callers.Go(func() { o.ask(r.ctx, port, &Ask{Remote: true, Calm: true}) })
			}
		})
	}
	if ports == 0 {
		return ""
	}
	r.note("a calm hand-over")
	if f.Kind == Replace || r.rebalance(f.Which) != nil { // there may be no room for the size
		_ = r.submit() // healing shows if nothing runs
	}
	time.Sleep(100 * ms)
	stop()
	callers.Wait()
	return r.heal()
}

// drainFirst rebalances a topology that has healed, and has a pinned sink. Requests may fail meanwhile, but the sink
// checks that it is not opened twice.
func (r *run) drainFirst(f *Fault) (stuck string) {
	setCalm := func(calm bool) {
		for _, o := range r.outsides {
			o.with(func(*Record) { o.calm = calm })
		}
	}
	r.note("a calm hand-over that drains first")
	setCalm(true)
	_ = r.rebalance(f.Which) // there may be no room for the size
	setCalm(false)
	return r.heal()
}

// seamless checks that each request of a calm hand-over was finished, unless its caller gave up or its bolt failed it.
func (o *oracle) seamless() string {
	for _, a := range o.Asks {
		got := a.Answer.Outcome
		if a.Calm && !givesUp(a.Number) && (errors.Is(a.Err, service.ErrUnavailable) || !got.Finished() && got != outcome.Failed) {
			return fmt.Sprintf("a request got no answer: %+v", *a)
		}
	}
	return ""
}

// These have Open, so they must be movable for the next generation to be opened beside them.

func (*subscriber) CheckMove() error { return nil }
func (*relay[E]) CheckMove() error   { return nil }
func (*post) CheckMove() error       { return nil }
