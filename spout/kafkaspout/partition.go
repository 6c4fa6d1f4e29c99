package kafkaspout

import (
	"errors"
	"fmt"

	"github.com/gale-stream/gale/spout"
)

// partition is one that the task reads. Its offsets are each that of the next record.
type partition struct {
	name      string
	assigned  bool // the client is fetching it
	reachable bool
	fault     error // of the last fetch

	// next is where the spout reads on. told is where the engine knows it to be, polled where the client's
	// records have led, and surveyed where it was at the last survey.
	next, told, polled, surveyed int64
	// end is the end of the log, with the records of open transactions.
	end int64
	// goal is where the spout has caught up: the end as it was at first, or the latest committed record.
	goal int64
}

func (p *partition) known() bool { return p.assigned && p.reachable && p.fault == nil }

func (p *partition) lag() int64 {
	if !p.known() {
		return spout.Unreachable
	}
	return max(0, p.end-p.next)
}

func (p *partition) caughtUp() bool { return p.known() && p.next >= p.goal }

func (p *partition) at(offset int64) spout.Position {
	return spout.Position{Partition: p.name, Offset: offset}
}

var errOtherLog = errors.New("its offsets no longer refer to the same records")

func (p *partition) pastTheEnd(end int64) error {
	return fmt.Errorf("%s was read up to offset %d, but is now at %d: %w; "+
		"start again without the spout's checkpoint (--drop-state), and under another group", p.name, p.next, end, errOtherLog)
}
