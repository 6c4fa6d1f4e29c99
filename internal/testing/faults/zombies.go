package faults

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/gale-stream/gale/bolt"
)

// post is the place of one of a sink's tasks, which one process after another takes.
type post struct {
	code
	task   int
	closed atomic.Bool
}

func (p *post) Open(_ context.Context, t bolt.Task) error {
	p.task = t.Index
	if p.task != 0 {
		return nil
	}
	var before *post
	var calm bool
	p.with(func(*Record) { before, p.first, calm = p.first, p, p.calm })
	if calm && p.Sink.Pinned && before != nil && before.process != p.process && before.process.Alive() && !before.closed.Load() {
		p.wrong("process %d opens the pinned sink, which process %d has not closed", p.process.PID(), before.process.PID())
	}
	return nil
}

// pinnedSink is a plain sink that must be closed before it is opened again.
type pinnedSink struct{ plainSink }

func (*pinnedSink) CheckMove() error { return errors.New("the scenario pins it") }

func (s *pinnedSink) Close() error {
	s.closed.Store(true)
	return nil
}

// begin checks that the process has not lost this place to another. Two generations may overlap only if nothing
// is carried from one to the other, so that the spout has no position.
func (p *post) begin() {
	pid, holder := p.process.PID(), 0
	p.with(func(*Record) {
		if !slices.Contains(p.posts[p.task], pid) {
			p.posts[p.task] = append(p.posts[p.task], pid)
		}
		holder = p.posts[p.task][len(p.posts[p.task])-1]
	})
	if pid != holder && p.process.Alive() && p.Source.Resumes {
		p.wrong("process %d calls task %d of the sink beside its replacement, process %d", pid, p.task, holder)
	}
}
