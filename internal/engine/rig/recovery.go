package rig

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// Kill kills workers at the same moment, and recovers as nimbus does. Under continue, replacements take
// their places while the others run on. Under rewind, or if none survives, all start again from the
// latest checkpoint. It returns once the new workers have started.
//
// The networks must be those of [Memory]. No other method may run meanwhile.
func (r *Rig) Kill(victims ...int) error {
	for _, n := range r.networks {
		if _, ok := n.(*memory); !ok {
			return errors.New("only a worker on a network in memory can be replaced")
		}
	}
	victims = slices.Compact(slices.Sorted(slices.Values(victims)))
	resume := r.suspend()
	switch {
	case r.program.Spec().Recovery == spec.Rewind:
		r.stop(r.everyone())
		_, books := r.Committed()
		last := r.lastOf(r.everyone())
		last.Rewind(new(r.program.Spec()), &books)
		r.bury(last)
		return r.regenerate()
	case len(victims) == len(r.workers):
		r.stop(victims)
		r.bury(r.lastOf(victims))
		return r.regenerate()
	default:
		defer resume()
		r.stop(victims)
		r.bury(r.lastOf(victims))
		return r.startReplacements(victims)
	}
}

// Crash stops all workers at once, so that nothing more is sent or committed.
func (r *Rig) Crash() {
	r.Hold(true)
	r.stop(r.everyone())
}

// stop cuts workers off before it closes them, so that they have no last words.
func (r *Rig) stop(victims []int) {
	for _, i := range victims {
		r.networks[i].Close()
	}
	var closing sync.WaitGroup
	for _, i := range victims {
		closing.Go(r.workers[i].Close)
	}
	closing.Wait()
}

// lastOf sums the final figures of dead workers. Their roots in flight are lost.
func (r *Rig) lastOf(victims []int) (sum stats.Snapshot) {
	for _, i := range victims {
		last := r.workers[i].Snapshot()
		last.Bury(new(r.program.Spec()), r.componentsIn(i))
		sum.Add(&last)
	}
	return sum
}

// bury keeps the outcomes that dead workers had counted.
func (r *Rig) bury(last stats.Snapshot) {
	kept := stats.Snapshot{Ledger: last.Ledger, Tally: last.Tally}
	for i := range last.Components {
		kept.Components = append(kept.Components, stats.Component{Misses: last.Components[i].Misses, Roots: last.Components[i].Roots})
	}
	r.buried.Add(&kept)
}

// componentsIn returns the indexes of the components with a task in a worker.
func (r *Rig) componentsIn(worker int) (components []int) {
	placement := r.Placement()
	for i, c := range r.program.Spec().Components {
		if slices.Contains(placement[:c.Parallelism], worker) {
			components = append(components, i)
		}
		placement = placement[c.Parallelism:]
	}
	return components
}

func (r *Rig) reconnect(victims []int) {
	for _, i := range victims {
		r.networks[i] = r.networks[i].(*memory).replacement()
	}
}

// startReplacements starts a replacement for each dead worker.
func (r *Rig) startReplacements(victims []int) error {
	r.reconnect(victims)
	for i, survivor := range r.workers {
		if !slices.Contains(victims, i) {
			for _, victim := range victims {
				survivor.Replaced(victim)
			}
		}
	}
	from := r.Latest()
	err := r.launch(victims, func(cfg *engine.Config) {
		dead := &r.configs[cfg.Self]
		cfg.From, cfg.Base, cfg.Incarnation = from, dead.Base, dead.Incarnation+1
		if dead.Incarnation == 0 {
			cfg.Base = dead.From.Epoch
		}
	})
	if err != nil {
		return err
	}
	for _, i := range victims {
		r.replace(i, r.workers[i])
	}
	return nil
}

// regenerate starts all workers anew, once all are dead.
func (r *Rig) regenerate() error {
	from := r.Latest().Ended(false)
	r.reconnect(r.everyone())
	if err := r.launch(r.everyone(), func(cfg *engine.Config) { cfg.From = from }); err != nil {
		return err
	}
	r.Committer = commit(r.workers)
	return nil
}

// Latest returns the latest checkpoint: the last that has committed, or else the one that the workers
// started from.
func (r *Rig) Latest() checkpoint.Record {
	if record, _ := r.Committed(); record.Epoch > 0 {
		return record
	}
	return r.configs[0].From
}

// Checkpoint returns once a further checkpoint has committed that covers all roots so far, the workers
// are done, or ctx has ended.
func (r *Rig) Checkpoint(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- r.Wait(ctx) }()

	next, emitted := r.nextCommit(), r.living().Ledger.Emitted
	for {
		select {
		case err := <-done:
			return err
		case <-next:
		}
		next = r.nextCommit()
		_, books := r.Committed()
		var covered uint64
		for _, spout := range books.Spouts {
			covered += spout.Ledger.Emitted
		}
		if covered >= emitted {
			cancel()
			<-done //nolint:errcheck // It is the cancellation.
			return nil
		}
	}
}
