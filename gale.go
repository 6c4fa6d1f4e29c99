// Package gale runs stream topologies whose results arrive by a deadline, with a stated lower bound
// on how complete they are.
//
// Package topology builds a topology. [Run] runs it on a cluster inside this process and returns a
// [Report]. [Main] makes a whole command of it, with flags, signals and exit statuses, which can also
// submit itself to a cluster. Package nimbus submits and manages topologies from Go.
package gale

import (
	"context"
	"errors"

	"github.com/gale-stream/gale/internal/control/local"
	"github.com/gale-stream/gale/internal/engine"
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
	if t == nil {
		return nil, errors.New("there is no topology to run; make one with topology.Build")
	}
	program := (*engine.Program)(t)
	s := new(program.Spec())
	o := local.Defaults(s)
	apply(opts, &o)
	status, err := local.Run(ctx, program, o)
	if err != nil {
		return nil, err
	}
	r := newReport(s, &status)
	return r, errors.Join(r.faults, r.withheld())
}
