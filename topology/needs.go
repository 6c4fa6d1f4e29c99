package topology

import (
	"slices"

	"github.com/gale-stream/gale/internal/spec"
)

// Requires places a component only on supervisors that have all the tags. A local run ignores it.
func Requires(tags ...string) Option {
	return option(func(c *spec.Component) { c.Needs.Tags = append(c.Needs.Tags, tags...) })
}

// Memory reserves the given number of bytes of a supervisor's memory for each task. It steers placement, and is
// not enforced. A local run ignores it.
func Memory(bytes int64) Option { return option(func(c *spec.Component) { c.Needs.Memory = bytes }) }

// PinTo assigns a component's tasks to the named supervisors in turn, and places them nowhere else. A local run
// ignores it, unless the run has classes. The supervisors of a local run are named local-0, local-1 and so on.
func PinTo(supervisors ...string) Option {
	return option(func(c *spec.Component) { c.Needs.Pins = slices.Clone(supervisors) })
}

// Movable declares that nothing is lost or repeated if, after a drain, a component's tasks are closed and new
// tasks are opened elsewhere. Nimbus moves a topology by itself only if all its components are movable.
//
// Without the option, these are movable: a [spout.Resumer], a [spout.Replayer], a [bolt.MoveChecker] that does not
// object, a function that captures nothing, and a struct whose fields cannot hold data outside keyed state. The
// status names each component that is not, and says why.
//
// The drain before a move ends with a last epoch. A [bolt.EpochEnder] that is declared movable must not take
// that for the end of its input: see [bolt.Epoch.HandOver].
func Movable() Option { return option(func(c *spec.Component) { c.Needs.Movable = true }) }
