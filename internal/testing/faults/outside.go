package faults

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/base/wait"
)

// outside is the world around one pipeline: the log that it reads, the table that it writes, and the faults
// that its user code is to show. It outlives all workers.
type outside struct {
	Pipeline
	began time.Time

	mu     sync.Mutex
	record Record
	closed bool // the input has ended
	// written holds the highest epoch of each writer, and batches counts the epochs that were written.
	written map[string]uint64
	batches int
	active  []*Fault
	// shown holds the faults that user code has met.
	shown map[*Fault]bool
	// entered holds when each event last came to the first stage.
	entered map[ID]time.Time
	// posts holds the processes in which each of a plain sink's tasks has been called, in order.
	posts map[int][]int
	// first is the latest instance of a plain sink's first task. calm is set while a rebalance meets no fault.
	first *post
	calm  bool
	// lookedUp is when a lookup was last answered.
	lookedUp time.Time
}

func newOutside(p Pipeline) *outside {
	o := &outside{Pipeline: p, began: time.Now(), written: map[string]uint64{}, shown: map[*Fault]bool{}, entered: map[ID]time.Time{}}
	o.posts = map[int][]int{}
	o.record.Sabotaged, o.record.Stragglers = map[ID]bool{}, map[ID]bool{}
	for i := 0; p.Source.Resumes && i < p.Source.Tasks; i++ {
		o.newPartition()
	}
	o.arrive(p.Source.Backlog)
	return o
}

func (o *outside) with(f func(r *Record)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f(&o.record)
}

func (o *outside) wrong(format string, args ...any) {
	o.with(func(r *Record) { r.Wrong = append(r.Wrong, fmt.Sprintf(format, args...)) })
}

func (o *outside) newPartition() (partition int) {
	o.with(func(r *Record) {
		partition, r.Arrived, r.Read = len(r.Read), append(r.Arrived, 0), append(r.Read, 0)
	})
	return partition
}

// arrive adds events to every partition.
func (o *outside) arrive(events int) {
	o.with(func(r *Record) {
		for i := range r.Arrived {
			r.Arrived[i] += events
		}
	})
}

// fill adds a burst to every partition in each period, until ctx ends. Then it closes the input.
func (o *outside) fill(ctx context.Context) {
	for wait.For(ctx, o.Source.Period) {
		o.arrive(o.Source.Burst)
	}
	o.with(func(*Record) { o.closed = true })
}

// read returns the end of a partition, up to which the caller emits, and whether the input has ended.
func (o *outside) read(partition int) (end int, closed bool) {
	o.with(func(r *Record) {
		end, closed = r.Arrived[partition], o.closed
		r.Read[partition] = end
	})
	return end, closed
}

// nextBurst returns how long it is until just after the next.
func (o *outside) nextBurst() time.Duration {
	return o.Source.Period - time.Since(o.began)%o.Source.Period + time.Microsecond
}

// write adds rows to the table. Those of a shadowed sink have the key of their epoch, and are written once.
func (o *outside) write(writer string, epoch uint64, rows ...Written) {
	o.with(func(r *Record) {
		if writer != "" && epoch <= o.written[writer] {
			return
		}
		o.written[writer] = epoch
		o.batches++
		for _, row := range rows {
			row.Batch, row.At = o.batches, time.Now()
			r.Rows = append(r.Rows, row)
		}
	})
}

// hasFresh reports whether a row has been written with an event that has come through all stages since a time.
func (o *outside) hasFresh(after time.Time) (fresh bool) {
	o.with(func(r *Record) {
		for i := len(r.Rows) - 1; i >= 0 && r.Rows[i].At.After(after) && !fresh; i-- {
			fresh = slices.ContainsFunc(r.Rows[i].Events, func(id ID) bool { return o.entered[id].After(after) })
		}
	})
	return fresh
}

// suffer has user code show a fault until end is called.
func (o *outside) suffer(f *Fault) (end func()) {
	o.with(func(*Record) { o.active = append(o.active, f) })
	return func() { o.with(func(*Record) { o.deactivate(f) }) }
}

func (o *outside) deactivate(f *Fault) {
	o.active = slices.DeleteFunc(o.active, func(other *Fault) bool { return other == f })
}

// suffers reports whether a component is to show a kind of fault now. A hang and a wrong time strike only once.
func (o *outside) suffers(kind Kind, component string) (yes bool) {
	o.with(func(*Record) {
		i := slices.IndexFunc(o.active, func(f *Fault) bool { return f.Kind == kind && f.Peer == component })
		if yes = i >= 0; !yes {
			return
		}
		if o.shown[o.active[i]] = true; kind == HungCall || kind == WrongTime {
			o.deactivate(o.active[i])
		}
	})
	return yes
}

// sabotage panics for some events while a kind of fault lasts.
func (o *outside) sabotage(kind Kind, component string, id ID) {
	if id.Offset%3 == 0 && o.suffers(kind, component) {
		o.excuse(id)
		panic("sabotage")
	}
}

func (o *outside) excuse(id ID) { o.with(func(r *Record) { r.Sabotaged[id] = true }) }
