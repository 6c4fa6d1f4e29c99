// Package gale runs stream topologies whose results arrive by a deadline, with a stated lower bound
// on how complete they are.
//
// Package topology builds a topology. [Run] runs it on a cluster inside this process and returns a
// [Report], and [Start] does so in the background. [Main] makes a whole command of it, with flags, signals
// and exit statuses, which can also submit itself to a cluster. Package nimbus submits and manages
// topologies from Go.
package gale

import (
	"cmp"
	"context"
	"errors"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/topology"
)

// ErrWithheld is the error of a run in which a result did not reach its guarantee.
var ErrWithheld = errors.New("a result was withheld")

// Run runs t until its spouts end, on a cluster of its own: an embedded NATS server, a nimbus, and
// a supervisor for each worker. It leaves nothing behind unless told to, and any number of runs may overlap.
//
// When ctx ends the topology drains, which is no error: the spouts stop, all that they emitted is
// finished, and [Report.Drained] is set. If the tasks are not all open by then, nothing runs.
//
// If a spout fails, or a task cannot open or close, Run stops everything at once, and returns that error
// and no report. Roots that missed are counted in the report, and are no error.
//
// Run returns both a report and an error if the topology has ended but its results cannot be taken as
// they are. The error is then an [ErrWithheld], or names a component with [ComponentReport.Spoiled] work,
// or an application of a pool that failed while the others ran on. A topology that halts rather than
// withhold a result (see [topology.Guarantee]) also returns its report and an [ErrWithheld].
func Run(ctx context.Context, t *topology.Topology, opts ...Option) (*Report, error) {
	h, err := newHandle(t, opts)
	if err != nil {
		return nil, err
	}
	h.run.Execute(ctx)
	return h.Wait()
}

// Start is [Run] in the background. It returns once all tasks are open and tuples can flow, or with the error that
// kept the topology from starting. In that case nothing is left running.
//
// ctx governs the whole run, and not only the start: when it ends, the topology drains. If the tasks are not all
// open by then, Start returns the context's cause.
func Start(ctx context.Context, t *topology.Topology, opts ...Option) (*Handle, error) {
	h, err := newHandle(t, opts)
	if err != nil {
		return nil, err
	}
	go h.run.Execute(ctx)
	if h.run.Started() {
		return h, nil
	}
	_, err = h.Wait()
	return nil, cmp.Or(err, context.Cause(ctx), control.NeverStarted(h.run.Spec().Name))
}
