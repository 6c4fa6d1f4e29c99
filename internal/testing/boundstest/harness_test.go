package boundstest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// doc is small if it has no body.
type doc struct {
	ID   int
	Body string
}

type stream = topology.Stream[doc]

var bodies = strings.Repeat("x", 2<<20)

// mebibyte returns the body of a large doc. Each has its own address, so Gale does not know that they overlap.
func mebibyte(id int) string { return bodies[id:][:1<<20] }

// job is a topology whose target is down, until it is brought up.
type job struct {
	*rig.Rig
	// Its spout has so many docs that stay small, and then so many that are, or become, large.
	small, large int
	// every, if not 0, is the time from one large doc to the next.
	every time.Duration
	store *rig.Store

	up chan struct{}
	// made counts the large docs that have come into being.
	made atomic.Int64

	mu      sync.Mutex
	written map[int]int
	keys    map[connector.Key]bool
}

// onWorkers runs a test on the fake clock, with one worker and with two.
func onWorkers(t *testing.T, test func(t *testing.T, workers int)) {
	for workers := 1; workers <= 2; workers++ {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, workers) })
		})
	}
}

func (j *job) start(t *testing.T, workers int, build func(*topology.Builder)) {
	j.up, j.written, j.keys = make(chan struct{}), map[int]int{}, map[connector.Key]bool{}
	built, err := topology.Build("test", build, topology.Workers(workers))
	require.NoError(t, err)
	j.Rig, err = rig.Start((*engine.Program)(built), rig.Memory(workers, nil), func(cfg *engine.Config) {
		if j.store != nil {
			cfg.Store = j.store
		}
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		j.Close()
		time.Sleep(time.Hour)
	})
}

// assertHolds lets the outage last, and checks how many MiB have then been made and not written.
func (j *job) assertHolds(t *testing.T, least, most int) {
	time.Sleep(12 * time.Second)
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	held := int(j.made.Load())
	for id := range j.written {
		if id >= j.small {
			held--
		}
	}
	t.Log("MiB held:", held)
	assert.GreaterOrEqual(t, held, least, "MiB held")
	assert.LessOrEqual(t, held, most, "MiB held")
}

// finish ends the outage, and waits for the end of the input.
func (j *job) finish(t *testing.T) {
	close(j.up)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	require.NoError(t, j.Wait(ctx))
}

func (j *job) assertWrittenOnce(t *testing.T, docs int) {
	assert.Equal(t, docs, len(j.written), "docs written") //nolint:testifylint // Len would print them all.
	for id, times := range j.written {
		require.Equal(t, 1, times, "doc %d", id)
	}
}

func (j *job) inflate(d doc) (doc, error) {
	if d.ID >= j.small {
		j.made.Add(1)
		d.Body = mebibyte(d.ID)
	}
	return d, nil
}

// next returns a Next that emits all docs in one call, after passing them through f.
func (j *job) next(f func(doc) (doc, error)) spout.Func[doc] {
	return func(c *spout.Call[doc]) error {
		for id := range j.small + j.large {
			d, _ := f(doc{ID: id})
			c.Emit(d)
			if j.every > 0 && id >= j.small {
				flush(c)
				time.Sleep(j.every)
			}
		}
		return io.EOF
	}
}

// flush hands over what has been emitted, as the report of no lag does.
func flush(c *spout.Call[doc]) { c.Lag("all", 0) }

func same(d doc) (doc, error) { return d, nil }

// largeRoots and smallRoots add the spout.
func (j *job) largeRoots(b *topology.Builder, opts ...topology.SpoutOption) stream {
	return topology.AddSpout(b, "in", spout.Of(j.next(j.inflate)), opts...)
}

func (j *job) smallRoots(b *topology.Builder) stream {
	return topology.AddSpout(b, "in", spout.Of(j.next(same)))
}

func (j *job) inflated(b *topology.Builder, in stream) stream {
	return topology.AddBolt(b, "inflate", in.Shuffle(), bolt.Map(j.inflate))
}

func (j *job) isUp() bool {
	select {
	case <-j.up:
		return true
	default:
		return false
	}
}

var errDown = errors.New("connection refused")

// write fails for a large doc while the target is down.
func (j *job) write(d doc) error {
	if d.ID >= j.small && !j.isUp() {
		return errDown
	}
	j.record(d)
	return nil
}

func (j *job) record(d doc) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.written[d.ID]++
}

// await is write, but waits for the target.
func (j *job) await(d doc) error {
	if d.ID >= j.small {
		<-j.up
	}
	return j.write(d)
}

// target is a job's target for the connectors' kit. Like the built-in ones, it skips a key that it knows.
type target struct{ *job }

func (j *job) sink() func() bolt.Sink[doc] {
	return connector.NewSink(func() connector.Target[doc, doc] { return target{j} }, nil)
}

func (target) Open(context.Context, bolt.Task) error { return nil }
func (target) Prepare(d doc, _ float64) (doc, error) { return d, nil }
func (target) Timeout() time.Duration                { return time.Second }
func (target) Close() error                          { return nil }

func (t target) Write(_ context.Context, key connector.Key, items []connector.Item[doc]) error {
	for i := range items {
		if !t.keys[key] {
			if err := t.write(items[i].Data); err != nil {
				return err
			}
		}
		items[i].Written = true
	}
	t.keys[key] = true
	return nil
}
