package faults

import (
	"context"

	"github.com/gale-stream/gale/bolt"
)

// post is the place of one of a sink's tasks, which one process after another takes.
type post struct {
	code
	task int
}

func (p *post) Open(_ context.Context, t bolt.Task) error {
	p.task = t.Index
	return nil
}

// begin checks that no later process has begun a call in this place. Two versions may overlap only if nothing
// is carried from one to the other, so that the spout has no position.
func (p *post) begin() {
	pid, latest := p.process.PID(), 0
	p.with(func(*Record) {
		latest = max(p.posts[p.task], pid)
		p.posts[p.task] = latest
	})
	if pid < latest && p.process.Alive() && p.Source.Resumes {
		p.wrong("process %d calls task %d of the sink beside its replacement, process %d", pid, p.task, latest)
	}
}
