package topology

import (
	"reflect"
	"slices"
	"strings"

	"github.com/gale-stream/gale/internal/spec"
)

// Requires places a component only on supervisors that have all the tags. A local run ignores it, as
// it does [Memory].
func Requires(tags ...string) Option {
	return option(func(c *spec.Component) { c.Needs.Tags = append(c.Needs.Tags, tags...) })
}

// Memory reserves so many bytes of a supervisor's memory for each task. It steers placement, and
// is not enforced.
func Memory(bytes int64) Option { return option(func(c *spec.Component) { c.Needs.Memory = bytes }) }

// PinTo deals a component's tasks over the named supervisors in turn, and places them nowhere else.
// A local run ignores it, unless it has classes. Its supervisors are local-0, local-1 and so on.
func PinTo(supervisors ...string) Option {
	return option(func(c *spec.Component) { c.Needs.Pins = slices.Clone(supervisors) })
}

// Movable declares that nothing is lost or repeated if, after a drain, a component's tasks are
// closed and new ones opened elsewhere. Nimbus moves a topology by itself only if that holds for
// all its components.
//
// It goes without saying for a [spout.Resumer], and for a bolt that is a struct with no fields but its
// keyed state. A bolt that is a function, or has one as a field, must be declared, since Gale cannot see
// what that captures. So must a [bolt.EpochEnder], since a move's drain ends in a last epoch, and it
// might emit its results then and again at the end.
func Movable() Option { return option(func(c *spec.Component) { c.Needs.Movable = true }) }

// remembers reports whether a bolt's type has anywhere to keep what a checkpoint would not, or could
// take a move for the end of its input.
func remembers(t reflect.Type) bool {
	if _, ends := t.MethodByName("EndEpoch"); ends {
		return true
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return true
	}
	for field := range t.Fields() {
		if f := field.Type; f.Size() > 0 && !strings.HasPrefix(f.String(), "*bolt.State[") {
			return true
		}
	}
	return false
}
