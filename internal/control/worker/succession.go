package worker

import (
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/state/checkpoint"
)

// maxChases is how many checkpoints a worker loads in a row before it counts as caught up. If the next has always
// committed by then, it will get no closer.
const maxChases = 3

// succession is a worker's way from its first checkpoint to its start.
type succession struct {
	control.Succession
	// from is the latest checkpoint that it has heard of, and loaded the epoch of the one that it has.
	from   checkpoint.Record
	loaded uint64
	// final is set once from is the checkpoint to start from, and listen once it is to take traffic.
	final, listen bool
	chases        int
	caughtUp      bool
}

func newSuccession(cfg *Config, program *engine.Program) succession {
	s := succession{from: cfg.From, loaded: cfg.From.Epoch, caughtUp: !cfg.Standby}
	s.Following = cfg.Standby
	if cfg.Assignment.Program != nil { // the workers of a local run share their spouts' and bolts' closures
		some, all := program.TakesTraffic()
		built := program.Spec()
		s.Able, s.Holds, s.Overlaps = true, some, all && !program.CarriesOver() && built.Pinned() == nil
	}
	return s
}

// hear takes a directive that came before the worker started.
func (s *succession) hear(d *control.Directive) {
	s.listen = s.listen || d.Listen
	if final := d.Final || d.Goal >= control.Run; final || !s.final && d.From.Epoch > s.from.Epoch {
		s.from, s.final = d.From, final
	}
}

// prepare begins the next step that the worker has to take before it starts, and reports whether there was one.
func (w *worker) prepare(ctx context.Context) bool {
	s := &w.succession
	switch from := s.from; {
	case s.final && (s.Following || from.Epoch != s.loaded):
		w.begin(func() error { return w.engine.Restore(ctx, from) }, func() { s.loaded, s.Following, s.caughtUp = from.Epoch, false, true })
	case !s.Following:
		return false
	case s.listen && !s.Listening:
		w.begin(func() error { return w.listen(ctx) }, func() { s.Listening = true })
	case from.Epoch != s.loaded:
		s.chases++
		w.begin(func() error { return w.follow(ctx, from) }, func() { s.loaded, s.caughtUp = from.Epoch, s.caughtUp || s.chases >= maxChases })
	default:
		s.caughtUp = s.caughtUp || w.revision > 0 // its assignment may be old, and a directive is not
		return false
	}
	return true
}

// follow loads a checkpoint of the workers that still run. If that has been swept, a later one has committed.
func (w *worker) follow(ctx context.Context, r checkpoint.Record) error {
	if err := w.engine.Follow(ctx, r); !errors.Is(err, checkpoint.ErrMissing) {
		return err
	}
	return nil
}

// listen returns once the spouts and the ports take traffic.
func (w *worker) listen(ctx context.Context) error {
	w.engine.Listen()
	if err := w.engine.AwaitListening(ctx); err != nil {
		return err
	}
	if err := w.ports.serve(w.engine); err != nil {
		return err
	}
	return w.ports.flush(ctx)
}

// occupied reports whether an error says that another process has an address or a lock.
func occupied(err error) bool {
	return errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EBUSY) ||
		errors.Is(err, fs.ErrExist)
}
