package gale

import (
	"log/slog"
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/local"
	"github.com/gale-stream/gale/internal/engine/tuning"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Option changes how [Run] or [Start] runs a topology.
type Option func(*options)

type options local.Options

func apply(opts []Option, to *local.Options) {
	for _, opt := range opts {
		opt((*options)(to))
	}
}

// Slots sets how many executors each worker has. By default the CPUs are divided between the workers,
// and each has at least one. Only the CPUs within GOMAXPROCS count, which Go fits to a container's quota.
func Slots(n int) Option { return func(o *options) { o.Slots = n } }

// TuneRuntime fits the Go runtime to the topology until the run ends, as [Main] always does. Without it, a message or
// a timer may wait 10 ms while all executors are busy. The settings hold for the whole process:
//
//   - GOMAXPROCS rises to two more than the number of executors. While the cores are saturated it is lowered again,
//     unless the topology has a live source, priorities, per-tuple timing or a deadline under half a second.
//     A topology with a live source may also give them up while it is overloaded.
//   - GOGC rises so that the heap may grow more between collections: by 32 MiB, and up to 256 MiB while collections
//     cost much, but by at most a sixteenth of the machine's or container's memory.
//
// A setting is left alone if its environment variable is set, or the program has changed it from Go's default. So is
// GOGC if there is a memory limit. Runs that overlap share the settings, and the last to end restores them.
func TuneRuntime() Option { return func(o *options) { o.Tune = tuning.Apply } }

// Logger sets the log of the cluster and of its tasks. By default nothing is logged.
func Logger(l *slog.Logger) Option { return func(o *options) { o.Log = l } }

// Progress calls f with the figures so far, a few times a second, on the goroutine that called
// [Run], or on one that [Start] has started. f may keep the report.
func Progress(f func(*Report)) Option {
	return func(o *options) {
		o.Progress = nil
		if f != nil {
			o.Progress = func(s *spec.Spec, status *control.Status) { f(newReport(s, status)) }
		}
	}
}

// OverTCP makes the workers reach NATS over TCP, as they do in a real cluster. The server then
// listens on a free loopback port, and admits only clients that know a random token.
func OverTCP() Option { return func(o *options) { o.TCP = true } }

// StateIn keeps the run's checkpoints in a folder, which is made if it does not exist. A later run with
// the same folder goes on from the last checkpoint, with its keyed state and its spouts' positions.
func StateIn(dir string) Option { return func(o *options) { o.StateDir = dir } }

// DropState discards the state that the named components have in the folder of [StateIn]. A name of the
// form COMPONENT:FIELD discards only one stored field, which the component's types no longer have.
//
// Without it, a run is refused if it has no place for some of the stored state, or if it would start
// with empty state after a spout has acknowledged records.
func DropState(components ...string) Option {
	return func(o *options) { o.DropState = append(o.DropState, components...) }
}

// Fresh discards everything in the folder of [StateIn]. With or without a folder, a spout that feeds keyed
// state then reads its source from the start, and not from the last record that it acknowledged.
func Fresh() Option { return func(o *options) { o.Fresh = true } }

// UI describes the dashboard of a local run.
type UI struct {
	// Address is IP:PORT or :PORT, on loopback. With port 0, a free port is chosen.
	Address string
	// Started is called, before any tuple flows, with the link that signs a browser in. The link's
	// token also works as a bearer token for /metrics and the API, until the run ends.
	Started func(link string)
	// CredentialFile, if set, holds a read-only bearer token that stays valid from run to run. The file
	// is made if it does not exist.
	CredentialFile string
}

// Dashboard serves the dashboard, its API and /metrics while the topology runs.
func Dashboard(ui UI) Option { return func(o *options) { o.UI = (*local.UI)(&ui) } }

// Classes emulates mixed hardware. It gives a local run a supervisor of each class, and has nimbus measure
// and move the topology as it would on a cluster. The real hardware is the same for all, but a task can
// read its class from [bolt.Task]. If there are more workers than classes, the classes repeat.
func Classes(names ...string) Option { return func(o *options) { o.Classes = slices.Clone(names) } }

// PlacementPolicy says how nimbus chooses a supervisor for each task.
type PlacementPolicy string

const (
	// Fastest seeks the most roots a second, by the rates measured on each class.
	Fastest PlacementPolicy = "fastest"
	// RoundRobin deals the tasks out in turn, as Storm does. It is a baseline for comparisons.
	RoundRobin PlacementPolicy = "round-robin"
	// Worst seeks the fewest roots a second. It is also a baseline for comparisons.
	Worst PlacementPolicy = "worst"
)

// Placement sets the policy by which a run with [Classes] is placed. The default is [Fastest].
func Placement(policy PlacementPolicy) Option {
	return func(o *options) { o.Policy = scheduler.Policy(policy) }
}
