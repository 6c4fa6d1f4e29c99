package faults

import (
	"context"
	"slices"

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
