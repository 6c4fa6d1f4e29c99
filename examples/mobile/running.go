package main

import (
	"fmt"
	"io"
	"strings"
)

// running prints the rankings of --follow.
type running struct {
	out  io.Writer
	last string
}

func (j *job) printRunningTo(w io.Writer) { j.running.out = w }

// receive takes a message from the ranker, and prints a running answer that is whole and has changed.
func (j *job) receive(r result) {
	if j.answer.receive(r); !r.Running || j.running.out == nil {
		return
	}
	var text strings.Builder
	if days, all := j.answer.summaries(); r.Withheld {
		fmt.Fprintf(&text, "So far: withheld, at level %v%%\n\n", percent(r.Level))
	} else if len(days) > 0 {
		fmt.Fprintf(&text, "So far, at level %v%%\n", percent(r.Level))
		writeBusiest(&text, document{Days: days, Overall: &all})
	}
	if text.String() != j.running.last {
		j.running.last = text.String()
		fmt.Fprint(j.running.out, j.running.last)
	}
}
