// Package connectors runs topologies and real servers for the tests of connectors. All servers
// are on loopback.
package connectors

import (
	"context"
	"errors"
	"flag"
	"io"
	"log/slog"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// Patience is how long a test waits for anything.
const Patience = time.Minute

// OutageBegins is in the line that the engine logs when a sink cannot write.
const OutageBegins = "is tried until it works"

// Overlap runs a package's tests, three to a core unless -parallel is given. It is for tests that
// mostly wait for servers and processes, and assert no speed.
func Overlap(m *testing.M) (status int) {
	if err := flag.Set("test.parallel", strconv.Itoa(3*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	return m.Run()
}

// Eventually waits for a condition, long enough for a busy machine.
func Eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for end := time.Now().Add(Patience); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(end), "waited in vain until %s", what)
	}
}

// Count returns the numbers from first up to end.
func Count(first, end int) (numbers []int) {
	for n := first; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// List is a slice that goroutines share.
type List[T any] struct {
	mu     sync.Mutex
	values []T
}

// Add appends a value.
func (l *List[T]) Add(v T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, v)
}

// Values returns a copy.
func (l *List[T]) Values() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.values)
}

// Await returns the values once there are at least n.
func (l *List[T]) Await(t *testing.T, n int) []T {
	t.Helper()
	Eventually(t, "enough values came", func() bool { return len(l.Values()) >= n })
	return l.Values()
}

// DeadLetter is a sink's handler that adds to the list.
func (l *List[T]) DeadLetter(v T, _ error) error {
	l.Add(v)
	return nil
}

type logLines struct{ List[string] }

func (l *logLines) Write(line []byte) (int, error) {
	l.Add(string(line))
	return len(line), nil
}

// Run is a topology that is running. Its connector is named "it".
type Run struct {
	t      *testing.T
	drain  context.CancelFunc
	done   chan struct{}
	log    logLines
	latest atomic.Pointer[gale.Report]
	err    error
}

// Start runs a topology, on one worker and with short epochs unless build says otherwise.
func Start(t *testing.T, build func(*topology.Builder), options ...gale.Option) *Run {
	t.Helper()
	built, err := topology.Build("test", func(b *topology.Builder) {
		b.Set(topology.Workers(1), topology.EpochLength(50*time.Millisecond))
		build(b)
	})
	require.NoError(t, err)
	ctx, drain := context.WithCancel(t.Context())
	r := &Run{t: t, drain: drain, done: make(chan struct{})}
	options = append(options, gale.Logger(slog.New(slog.NewTextHandler(&r.log, nil))), gale.Progress(r.latest.Store))
	go func() {
		defer close(r.done)
		report, err := gale.Run(ctx, built, options...)
		r.latest.Store(report)
		r.err = err
	}()
	t.Cleanup(func() {
		select {
		case <-r.done:
		case <-time.After(10 * time.Second):
			t.Error("the topology did not drain")
		}
		if t.Failed() {
			t.Log(strings.Join(r.log.Values(), ""))
		}
	})
	return r
}

// Wait returns the error of the run, once it has ended.
func (r *Run) Wait() error {
	r.t.Helper()
	select {
	case <-r.done:
	case <-time.After(Patience):
		require.Fail(r.t, "the topology did not end")
	}
	return r.err
}

// Drain stops the spouts, and waits.
func (r *Run) Drain() error {
	r.t.Helper()
	r.drain()
	return r.Wait()
}

// Report returns the latest figures, or nil.
func (r *Run) Report() *gale.Report { return r.latest.Load() }

// Connector returns the latest figures of the connector.
func (r *Run) Connector() gale.ComponentReport {
	if report := r.Report(); report != nil {
		return *report.Component("it")
	}
	return gale.ComponentReport{}
}

// Logged returns the lines of the log that hold the text.
func (r *Run) Logged(text string) []string {
	return slices.DeleteFunc(r.log.Values(), func(line string) bool { return !strings.Contains(line, text) })
}

// AwaitLog waits for a line that holds the text.
func (r *Run) AwaitLog(text string) {
	r.t.Helper()
	Eventually(r.t, "the log said "+text, func() bool { return len(r.Logged(text)) > 0 })
}

// Reading is a run of a spout into a list.
type Reading[T any] struct {
	*Run
	List[T]
	crash chan struct{}
}

// Setup varies a [Reading].
type Setup struct {
	Spout []topology.SpoutOption
	// State is a folder for checkpoints.
	State string
	// Uncommitted makes the whole run one epoch, and lets it crash. It never ends by itself.
	Uncommitted bool
}

// Read runs a spout.
func Read[T any, S spout.Spout[T]](t *testing.T, newSpout func() S, s Setup) *Reading[T] {
	t.Helper()
	r := &Reading[T]{crash: make(chan struct{})}
	var options []gale.Option
	if s.State != "" {
		options = append(options, gale.StateIn(s.State))
	}
	r.Run = Start(t, func(b *topology.Builder) {
		in := topology.AddSpout(b, "it", newSpout, s.Spout...).Global()
		fuse := topology.AddSpout(b, "fuse", spout.Of(func(c *spout.Call[T]) error {
			if !s.Uncommitted {
				return io.EOF
			}
			select {
			case <-r.crash:
				return errCrash
			case <-c.Context().Done():
				return nil
			}
		}))
		topology.AddSink(b, "list", topology.Merge(in, fuse.Global()), bolt.Each(func(v T) error { return r.DeadLetter(v, nil) }))
		if s.Uncommitted {
			b.Set(topology.EpochLength(time.Hour))
		}
	}, options...)
	return r
}

var errCrash = errors.New("a crash")

// Crash stops an uncommitted run at once.
func (r *Reading[T]) Crash() {
	r.t.Helper()
	close(r.crash)
	require.ErrorIs(r.t, r.Wait(), errCrash)
}

// Writing is a run of a channel into a shadowed sink.
type Writing[T any] struct {
	*Run
	feed chan T
}

// Write runs a sink.
func Write[T any](t *testing.T, newSink func() bolt.Sink[T], options ...topology.BoltOption) *Writing[T] {
	t.Helper()
	w := &Writing[T]{feed: make(chan T, 1<<15)}
	w.Run = Start(t, func(b *topology.Builder) {
		feed := topology.AddSpout(b, "feed", spout.Chan(w.feed))
		topology.AddSink(b, "it", feed.RoundRobin(), newSink, append(options, topology.Shadowed())...)
	})
	return w
}

// Send emits values.
func (w *Writing[T]) Send(values ...T) {
	for _, v := range values {
		w.feed <- v
	}
}

// End emits the last values, and waits.
func (w *Writing[T]) End(values ...T) error {
	w.t.Helper()
	w.Send(values...)
	close(w.feed)
	return w.Wait()
}

// Release gives a new sink the values as one epoch, under a key of the test's choice. That is what a
// sink sees when an epoch is released again after a crash.
func Release[T any](t *testing.T, newSink func() bolt.Sink[T], writer string, epoch uint64, values ...T) error {
	t.Helper()
	return WriteEpoch(t, newSink, writer, epoch, values...).Wait()
}

// WriteEpoch is [Release] without waiting.
func WriteEpoch[T any](t *testing.T, newSink func() bolt.Sink[T], writer string, epoch uint64, values ...T) *Run {
	t.Helper()
	w := Write(t, func() bolt.Sink[T] {
		return &rekeyed[T]{newSink().(connector[T]), bolt.Epoch{Writer: writer, Number: epoch, Last: true}}
	})
	w.Send(values...)
	close(w.feed)
	return w.Run
}

type connector[T any] interface {
	bolt.Sink[T]
	bolt.Opener
	bolt.EpochEnder[bolt.None]
	io.Closer
}

type rekeyed[T any] struct {
	connector[T]
	epoch bolt.Epoch
}

func (r *rekeyed[T]) EndEpoch(c *bolt.SinkCall, e bolt.Epoch) error {
	if !e.Last {
		return nil
	}
	return r.connector.EndEpoch(c, r.epoch)
}
