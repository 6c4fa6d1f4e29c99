package operator

import (
	"slices"

	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/wire"
)

// dating is the event time of a task whose bolt gives it to its output.
type dating struct {
	task   *task.Task
	rules  partition.Watermarks
	input  *exchange.Inbox
	clocks *partition.Clocks // nil until the task's first tuple or epoch
	// ahead holds the times of epochs that are not open yet, since an epoch's watermark must not follow those.
	ahead map[uint64][]dated
	// reached is the event time of the latest epoch. Its horizon is restored with the task.
	reached eventTime
}

// dated is the times of some tuples whose roots have the same owner.
type dated struct {
	source wire.TaskID
	times  []int64
}

func (d *dating) started() *partition.Clocks {
	if d.clocks == nil {
		var sources []wire.TaskID
		for _, spout := range d.task.Component.Spouts {
			for i := range spout.Parallelism {
				sources = append(sources, spout.Task(i))
			}
		}
		origin := d.task.Env.Origin
		d.clocks = partition.NewClocks(d.rules, sources, origin.Restored > 0 || origin.Replacement(), wire.Nanos(d.reached.horizon), d.task.Now)
	}
	return d.clocks
}

// see takes the times of the values that the task is sending.
func (d *dating) see(times []int64) {
	split := &d.task.Port.Split
	if split.Epoch > d.input.Epoch() {
		d.ahead[split.Epoch] = append(d.ahead[split.Epoch], dated{split.Terms.Owner, slices.Clone(times)})
	} else {
		d.started().See(split.Terms.Owner, times, d.task.Now)
	}
}

// endEpoch gives the marker of an epoch the task's own event time. The next epoch's times may then be seen.
func (d *dating) endEpoch(m *wire.Marker) {
	clocks, t, unsure := d.started(), d.task, m.Horizon.Unsure
	heldUp := m.Holdup.Leaving(t.Component.ID, t.Now).Longest > t.Env.Graph.Spec.Epoch
	m.Watermark, m.Horizon = clocks.EndEpoch(m.Unread || heldUp, t.Now)
	m.Horizon.Unsure = m.Horizon.Unsure || unsure
	if d.input.Resumes() { // what a sender has left for the next run holds event time still
		m.Watermark = wire.Watermark{Active: true}
	}
	d.reached = eventTime{m.Watermark.Advance(d.reached.watermark), m.Horizon.Advance(d.reached.horizon)}
	if at := d.reached.watermark; m.Last { // it holds nobody back any more
		m.Watermark = wire.Watermark{Time: wire.Nanos(at), Known: !at.IsZero()}
	}
	if len(d.ahead) == 0 {
		clocks.Forget(d.input.HasEnded)
	}
	for _, batch := range d.ahead[m.Epoch+1] {
		clocks.See(batch.source, batch.times, t.Now)
	}
	delete(d.ahead, m.Epoch+1)
}

// datedOutput is an [exchange.Buffer] beside a bolt's main output, which reads the event times of its values.
type datedOutput struct {
	dating *dating
	at     typed.EventTime
	emits  *call.Emits
	// times is parallel to a prefix of the values, and those in [from, to) have been picked.
	times    []int64
	from, to int
}

func (o *datedOutput) Place() error {
	for i := len(o.times); i < o.emits.Len(); i++ {
		nanos, err := partition.TimeOf(o.at(o.emits.Values, i))
		if err != nil {
			return err
		}
		o.times = append(o.times, nanos)
	}
	return nil
}

// Sift keeps a value whose time cannot be read, since the main output has placed it. A window fails it in turn.
func (o *datedOutput) Sift() []call.Misfit {
	for guard.Call(o.Place) != nil {
		o.times = append(o.times, partition.NoTime)
	}
	return nil
}

func (o *datedOutput) AssignTokens(first, end int32) { o.from, o.to = o.emits.Span(first, end) }

func (o *datedOutput) Send() {
	if o.to > o.from {
		o.dating.see(o.times[o.from:o.to])
	}
}

func (o *datedOutput) Reset()                    { o.times = o.times[:0] }
func (o *datedOutput) BeginStride(int)           {}
func (o *datedOutput) EndCall(int) (bool, error) { return true, o.Place() }

// Salvage gives up the times, which lie where the call that has hung may write. That call's miss leaves the horizon unsure.
func (o *datedOutput) Salvage(int) exchange.Buffer {
	return &datedOutput{emits: new(call.Emits)}
}
