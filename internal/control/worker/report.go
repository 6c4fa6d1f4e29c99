package worker

import (
	"errors"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/observe/stats"
)

// maxKey is the most bytes of a key that are reported.
const maxKey = 64

// idleSkips is how many periods an idle worker leaves out between two reports.
const idleSkips = 3

// hasNews reports whether the period that has ended calls for a report.
func (w *worker) hasNews() bool {
	w.skips--
	return w.engine.Worked() || w.skips < 0 || w.phase() != control.Opened || w.obeyed != control.Run
}

func (w *worker) report() error {
	w.skips = idleSkips
	r := control.Report{
		Worker: w.id, Revision: w.revision, Goal: w.goal, Phase: w.phase(), Exhausted: w.exhausted, Stats: w.engine.Snapshot(),
		Mapped: w.mapped, Committed: w.committed, Saves: w.engine.Saves(), Succession: w.succession.Succession,
	}
	r.Stats.Undelivered, r.Succession.InOpen = w.sender.Undelivered(), w.engine.InOpen()
	if w.failure != nil {
		r.Error, r.Succession.Occupied = w.excerpt(w.failure.Error(), control.MaxText), occupied(w.failure)
	}
	if halt, ok := errors.AsType[*recovery.Halt](w.failure); ok {
		r.Halt = control.Halt{Halted: true, Withholds: halt.Withholds}
	}
	w.clipErrors(&r.Stats)
	r.Load, r.Progress = w.load(), w.progress()
	return errors.Join(w.rejections.repeat(), control.Publish(w.conn, w.id.ReportSubject(), r))
}

// maxWaitText is the most bytes of the error that a task or a save is held by.
const maxWaitText = 200

// progress is empty until the worker has started.
func (w *worker) progress() stats.Progress {
	if w.obeyed < control.Run {
		return stats.Progress{}
	}
	p := w.engine.Progress()
	for i := range p.Tasks {
		p.Tasks[i].Error = w.excerpt(p.Tasks[i].Error, maxWaitText)
	}
	if p.Save != nil {
		p.Save = w.store.saving(p.Save.Epoch)
		p.Save.Error = w.excerpt(p.Save.Error, maxWaitText)
	}
	return p
}

// load keeps secrets out of the keys.
func (w *worker) load() stats.Load {
	load := w.engine.Load()
	for i, keys := range load.Keys {
		load.Keys[i].Commonest = map[string]float64{}
		for key, weight := range keys.Commonest {
			load.Keys[i].Commonest[w.clip(key, maxKey)] += weight
		}
	}
	return load
}

// maxTraceText is the most bytes of a trace's error, and of its contents.
const maxTraceText = 1 << 10

// clipErrors shortens users' errors, so that the figures fit in a message whatever they say, also
// when they are summed over workers and every byte has to be escaped.
func (w *worker) clipErrors(s *stats.Snapshot) {
	const room = control.MaxMessage / 12
	for i := range s.Traces {
		t := &s.Traces[i]
		t.Error, t.Contents = w.excerpt(t.Error, maxTraceText), w.clip(t.Contents, maxTraceText)
	}
	for i := range s.Applications {
		s.Applications[i].Failure = w.excerpt(s.Applications[i].Failure, min(control.MaxText, room/len(s.Applications)))
	}
	limit := min(control.MaxText, room/max(1, len(s.Components)*stats.MaxErrors))
	for i := range s.Components {
		c := &s.Components[i]
		texts := c.Errors
		c.Errors, c.Outage = nil, w.excerpt(c.Outage, min(limit, maxWaitText))
		for _, text := range texts {
			c.NoteError(w.excerpt(text, limit))
		}
	}
}

// excerpt returns as much of an error's text as may leave the worker.
func (w *worker) excerpt(text string, limit int) string { return w.clip(w.censor.apply(text), limit) }

// clip redacts before it cuts, since half a secret would not be recognised.
func (w *worker) clip(text string, limit int) string {
	if w.redact != nil {
		text = w.redact(text)
	}
	return control.Clip(text, limit)
}
