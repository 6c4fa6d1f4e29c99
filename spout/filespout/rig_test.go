//go:build unix

package filespout_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout"
)

// rig stands in for the engine, so that a test says when each task reads and where a checkpoint cuts. It needs a
// fake clock.
type rig struct {
	t      require.TestingT
	config config
	tasks  []*rigTask

	// These are what has committed.
	positions spout.Positions
	notes     map[string]string
	lines     []string
	missed    []partition.Notice
}

func newRig(t require.TestingT, c config) *rig {
	c.Decode = filespout.Text
	return &rig{t: t, config: c, positions: spout.Positions{}, notes: map[string]string{}}
}

type rigSpout interface {
	spout.Resumable[string]
	spout.Opener
	spout.Preparer
	io.Closer
}

// rigTask is a task's intake.
type rigTask struct {
	spout  rigSpout
	ended  bool
	notes  map[string]string
	lags   map[string]int64
	events []event
}

// event is a line, or else a notice.
type event struct {
	partition.Notice
	line, note string
}

func (k *rigTask) Put(e *call.Emitted[string]) {
	for _, p := range e.Places {
		for i, line := range e.Values[p.First:p.End] {
			k.events = append(k.events, event{partition.Notice{Placed: true, Partition: p.Partition, Offset: p.Offset + int64(i)}, line, k.notes[p.Partition]})
		}
	}
}

func (k *rigTask) Notify(n partition.Notice) {
	k.events = append(k.events, event{Notice: n, note: k.notes[n.Partition]})
	if n.Forget {
		delete(k.lags, n.Partition)
	}
}

func (k *rigTask) Annotate(partition, note string)    { k.notes[partition] = note }
func (k *rigTask) Lag(partition string, unread int64) { k.lags[partition] = unread }

func (r *rig) start(tasks int) {
	for i := range tasks {
		s := filespout.New(r.config)().(rigSpout)
		r.tasks = append(r.tasks, &rigTask{spout: s, notes: map[string]string{}, lags: map[string]int64{}})
		require.NoError(r.t, s.Open(context.Background(), spout.Task{Index: i, Count: tasks, Log: slog.New(slog.DiscardHandler)}))
		s.Prepare(spout.Resumption{Notes: maps.Clone(r.notes)})
		require.NoError(r.t, s.Resume(context.Background(), maps.Clone(r.positions)))
	}
}

// step calls Next once in each task, and reports whether any has yet to end.
func (r *rig) step() (running bool) {
	for _, k := range r.tasks {
		if k.ended {
			continue
		}
		source := call.NewSource(context.Background(), nil, k)
		err := k.spout.Next((*spout.Call[string])(source))
		source.Flush()
		if k.ended = errors.Is(err, io.EOF); !k.ended {
			require.NoError(r.t, err)
			running = true
		}
	}
	return running
}

// settle steps until the tasks end, or have outlasted all the spout's patience.
func (r *rig) settle() {
	for began := time.Now(); r.step(); {
		if time.Since(began) > 12*time.Second {
			require.True(r.t, r.config.Follow, "the input does not end")
			return
		}
	}
}

// crash stops the tasks. Of each one's n events, the first kept(n) have committed.
func (r *rig) crash(kept func(n int) int) {
	forgotten := map[string]int{}
	for _, k := range r.tasks {
		require.NoError(r.t, k.spout.Close())
		own := map[string]bool{}
		for _, e := range k.events[:kept(len(k.events))] {
			switch {
			case e.Forget && own[e.Partition]:
				forgotten[e.Partition] = len(r.tasks)
			case e.Forget:
				forgotten[e.Partition]++
			case e.Placed:
				r.positions[e.Partition], r.notes[e.Partition], own[e.Partition] = e.Offset+1, e.note, true
				delete(forgotten, e.Partition)
			}
			if e.line != "" {
				r.lines = append(r.lines, e.line)
			} else if e.Records != 0 {
				r.missed = append(r.missed, e.Notice)
			}
		}
	}
	for partition, tasks := range forgotten {
		if tasks >= len(r.tasks) {
			delete(r.positions, partition)
			delete(r.notes, partition)
		}
	}
	r.tasks = nil
}

func (r *rig) stop() { r.crash(func(n int) int { return n }) }

// finish lets the tasks settle, stops them, and returns the lines that they have emitted.
func (r *rig) finish() []string {
	before := len(r.lines)
	r.settle()
	r.stop()
	return r.lines[before:]
}

// run is a whole run of one task.
func (r *rig) run() []string {
	r.start(1)
	return r.finish()
}
