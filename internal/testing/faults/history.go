package faults

import (
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/outcome"
)

// keys is how many keys events have, and windowLength the length of a window in event time.
const (
	keys         = 5
	windowLength = 8 * time.Second
)

// ID names an event. All else about the event follows from that.
type ID struct{ Partition, Offset int }

// Key is what the event is grouped by.
func (id ID) Key() int { return (id.Offset + id.Partition) % keys }

// Time is the event's own time.
func (id ID) Time() time.Time { return time.Unix(int64(id.Offset), 0).UTC() }

// Priority is 0 for most events.
func (id ID) Priority() int { return max(0, id.Offset%7-4) }

// Achieved is the level that a partial stage achieves for the event.
func (id ID) Achieved() float64 {
	if id.Offset%6 == 0 {
		return 0.875
	}
	return 1
}

// Undecodable reports whether a flawed source fails on the event.
func (id ID) Undecodable() bool { return id.Offset%29 == 13 }

// Removed reports whether a flawed source has lost the event before it is read.
func (id ID) Removed() bool { return id.Offset%31 == 17 }

// Row is a result.
type Row struct {
	Key int
	// Events are those that went into it: one, unless it is a total or a window.
	Events []ID
	// Count is a running count, and Window the start of a window.
	Count  int
	Window time.Time
	// Final is set in the totals of the last epoch.
	Final bool
}

// Written is a row in a sink's table.
type Written struct {
	Row
	Level float64
	// Batch numbers the writes of a shadowed sink, each of which holds one epoch.
	Batch int
	At    time.Time
}

// Record is what went into one pipeline and came out of it.
type Record struct {
	// Arrived counts the events of each partition, and Read those that a spout has emitted.
	Arrived, Read []int
	// Sabotaged holds the events for which user code was made to fail, and Stragglers those that a window
	// has set aside.
	Sabotaged, Stragglers map[ID]bool
	Rows                  []Written
	// Unruled holds the events that have found no rule in their table.
	Unruled []ID
	// Logged holds what the detached log has written.
	Logged []ID
	// Ledger is the sum of the last ledgers of all versions.
	Ledger outcome.Ledger
	// Uncounted is set if nimbus says that an unknown number of its roots were lost.
	Uncounted bool
	// Asks holds the requests to its port, and PortLedger is to those what Ledger is to events.
	Asks       []*Ask
	PortLedger outcome.Ledger
	// FirstCalls and Hedges count the calls of the stages that hedge.
	FirstCalls, Hedges int
	// Wrong holds what user code has seen that it must never see.
	Wrong []string
}

// History is all that a run has shown to the world outside the cluster.
type History struct {
	Records map[string]*Record
	// Ledgers holds those that each version's status has shown, in order.
	Ledgers [][]outcome.Ledger
	// Verdicts holds the verdicts on the job's health, in order.
	Verdicts []control.Health
	// Deaths is set if nimbus says that a worker has died or a drain was cut short.
	Deaths bool
	// Faults counts those that found something to strike.
	Faults int
	// Stuck says what did not happen after the last fault had ended, if anything.
	Stuck string
}
