// Package advisor says what limits a running topology, and what size would lift the limit.
//
// [Advise] turns a [Survey] into [Advice] for an operator. [Decide] is the autoscaler: it turns a survey and
// the recent load into a [Decision]. Both get their sizes from one model of the topology.
//
// The package is pure: it starts no goroutine, reads no clock and does no I/O.
package advisor

import (
	"strconv"
	"time"

	"github.com/gale-stream/gale/internal/base/private"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Survey is what nimbus knows of a running topology and the room around it.
type Survey struct {
	Name string `json:"name"`
	// Supervisors are the supervisors that the topology runs on or could move to. Its own slots count as free.
	Supervisors []scheduler.Supervisor `json:"supervisors"`
	// Job has its measured rates, and estimates for the classes that it has not run on.
	Job       scheduler.Job       `json:"job"`
	Placement scheduler.Placement `json:"placement"`
	// Splits is indexed like the job's components.
	Splits []Split `json:"splits"`
	Limits Limits  `json:"limits"`
	Usage  Usage   `json:"usage"`
}

// Split says how a component's tuples are divided between its tasks.
type Split string

// The splits.
const (
	// Even spreads the tuples evenly over any number of tasks.
	Even Split = "even"
	// Keyed divides the keys among the tasks.
	Keyed Split = "keyed"
	// Fixed means that more tasks would not help, or that only the topology's author can tell.
	Fixed Split = "fixed"
)

// Usage is what a topology did in the latest measuring interval.
type Usage struct {
	// Span is the length of the interval, or 0 if there has been none.
	Span time.Duration `json:"span_ns"`
	// Admitted and Shed are roots a second.
	Admitted float64 `json:"admitted_per_s"`
	Shed     float64 `json:"shed_per_s"`
	// Load is what its spouts were offered.
	Load Load `json:"load"`
	// Tasks is indexed like the job's tasks.
	Tasks []TaskUsage `json:"tasks"`
	Keys  []Key       `json:"keys,omitempty"`
}

// TaskUsage is what one task did.
type TaskUsage struct {
	PerSecond float64 `json:"calls_per_s"`
	// Busy is the seconds of calls in each second. It passes 1 where calls overlap.
	Busy float64 `json:"busy"`
}

// Hidden stands for the text of a key that the topology does not show.
const Hidden = private.Hidden

// Key is one of the commonest keys of a component.
type Key struct {
	Component string `json:"component"`
	// Text is users' data, or [Hidden].
	Text string `json:"key"`
	// Share is the key's fraction of the component's tuples, estimated from a sample.
	Share float64 `json:"share"`
}

// Quoted returns the key as people are shown it.
func (k Key) Quoted() string {
	if k.Text == Hidden {
		return Hidden
	}
	return strconv.Quote(k.Text)
}
