package main

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/term"

	"github.com/gale-stream/gale"
)

// progress is how far the spout has read, and the line on the terminal that shows it.
type progress struct {
	read  atomic.Int64
	total atomic.Int64 // 0 if a size is not known
	// fromStart is set if the spout runs in this process, and has no checkpoint to go on from.
	fromStart atomic.Bool
	blocks    bool // a root is a block, not a row
	shown     int  // the length of the line
}

func (j *job) showProgress(r *gale.Report) {
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || j.follow { // not a terminal, or one that shows rankings
		return
	}
	p := &j.progress
	line := p.line(r)
	if width > 0 {
		line = line[:min(len(line), width-1)]
	}
	fmt.Fprintf(os.Stderr, "%-*s\r", p.shown, line)
	p.shown = len(line)
}

func (p *progress) line(r *gale.Report) string {
	const barWidth = 20
	var line strings.Builder
	if total := p.total.Load(); total > 0 {
		done := int(min(100, 100*p.read.Load()/total))
		fmt.Fprintf(&line, "[%-*s] %3d%%  ", barWidth, strings.Repeat("=", done*barWidth/100), done)
	}
	rows, unit := r.Outcomes, "rows"
	if p.blocks {
		unit = "blocks"
	}
	fmt.Fprintf(&line, "%s %s", count(rows.Emitted), unit)
	if seconds := r.Elapsed.Seconds(); seconds > 0 {
		fmt.Fprintf(&line, "  %s/s", count(uint64(float64(rows.Emitted)/seconds)))
	}
	if missing := rows.Settled() - rows.Complete - rows.Partial - rows.Late; missing > 0 {
		fmt.Fprintf(&line, "  %s missing", count(missing))
	}
	return line.String()
}

func (p *progress) clear() {
	if p.shown > 0 {
		fmt.Fprintf(os.Stderr, "%*s\r", p.shown, "")
		p.shown = 0
	}
}
