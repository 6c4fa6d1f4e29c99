package topology

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/operator"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/spec"
)

// Watermarks says how a stream's watermarks follow the event times of its tuples.
type Watermarks struct {
	// Lag is how far out of order a partition's tuples may be. Its watermark stays that far behind
	// its latest tuple.
	Lag time.Duration
	// IdleAfter is how long a partition must have nothing to read before it stops holding back the watermark of
	// the other partitions. Zero means 10 seconds.
	IdleAfter time.Duration
	// Leap is how far a single tuple may advance a partition's event time, beyond the real time since the
	// previous tuple. A larger jump counts only when the next tuple confirms it. Zero means 10 minutes.
	Leap time.Duration
	// AdvanceWhenIdle lets the event time of an idle partition go on at the pace of the clock, so that the last
	// windows of a quiet stream close. Tuples that then come with earlier times are stragglers.
	AdvanceWhenIdle bool
}

const defaultIdleAfter, defaultLeap = 10 * time.Second, 10 * time.Minute

// EventTime makes at(v) the event time of each tuple v of a spout, and returns the spout's stream. Each
// partition then has a watermark. At the end of each epoch, a bolt sees the earliest watermark upstream of it.
// at must be quick, and safe for concurrent use. A root whose time is after the year 2262 fails.
//
// If the time is known only after parsing, give EventTime the main stream of the bolt that parses. That bolt cannot
// tell partitions apart, so Lag must allow for the disorder among all those of one spout task. Its shuffled inputs
// become round-robin, so that each of its tasks keeps up with each spout task.
func EventTime[T any](s Stream[T], at func(T) time.Time, w Watermarks) Stream[T] {
	if s.from == nil {
		return s
	}
	b, n := s.b, s.from
	spout, isSpout := n.part.(interface {
		SetEventTime(func(T) time.Time, partition.Watermarks)
	})
	part, isBolt := n.part.(*operator.Bolt)
	switch {
	case !isSpout && !isBolt || s.output != spec.MainOutput || n.Kind == spec.Sink || n.Within != spec.Branch{}:
		b.fault(InvalidWiring, n.Name, "this stream of it keeps no watermarks", "call EventTime with the main stream of a spout, or of a bolt outside any branch")
	case at == nil:
		b.fault(NilFunction, n.Name, "its event time function is nil", "give a function")
	case w.Lag < 0 || w.IdleAfter < 0 || w.Leap < 0:
		b.fault(InvalidValue, n.Name, fmt.Sprintf("its watermarks have a lag of %v and a leap of %v, and are idle after %v", w.Lag, w.Leap, w.IdleAfter), "choose times that are not negative")
	default:
		w.IdleAfter, w.Leap = cmp.Or(w.IdleAfter, defaultIdleAfter), cmp.Or(w.Leap, defaultLeap)
		if isSpout {
			spout.SetEventTime(at, partition.Watermarks(w))
		} else {
			part.EventTime, part.Watermarks = typed.EventTimeOf(at), partition.Watermarks(w)
		}
		n.eventTime, n.Calls.Dates = true, n.Kind == spec.Bolt
		for i := range n.Inputs {
			if in := &n.Inputs[i]; in.Grouping == spec.Shuffle {
				in.Grouping = spec.RoundRobin
			}
		}
	}
	return s
}

// checkEventTime refuses a bolt that gives event time to tuples with priorities. An urgent tuple would move its
// watermark past those that it has overtaken.
func (b *Builder) checkEventTime() {
	ranked := map[string]string{} // the name of a spout upstream that has priorities
	for _, n := range b.nodes {
		if len(n.Mappings) > 0 {
			ranked[n.Name] = n.Name
		}
		for _, in := range n.Streams() {
			ranked[n.Name] = cmp.Or(ranked[n.Name], ranked[in.From])
		}
		if spout := ranked[n.Name]; n.Calls.Dates && spout != "" {
			b.fault(InvalidWiring, n.Name, fmt.Sprintf("its watermark would follow the urgent tuples of %q, and pass the others", spout),
				"parse in the spout, and call EventTime with its stream")
		}
	}
}
