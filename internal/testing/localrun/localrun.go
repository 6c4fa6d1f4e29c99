// Package localrun runs a topology in the background of a test, and waits for what it does. Package
// connectortest and the tests of the built-in connectors share it.
package localrun

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// Run is a running topology.
type Run struct {
	// Done is closed when the run has ended.
	Done chan struct{}

	t      *testing.T
	drain  context.CancelFunc
	log    logLines
	latest atomic.Pointer[gale.Report]
	err    error
}

type logLines struct{ List[string] }

func (l *logLines) Write(line []byte) (int, error) {
	l.Add(string(line))
	return len(line), nil
}

// Start runs a topology, on one worker and with short epochs unless build says otherwise. It drains when
// the test ends, and the test fails if that takes longer than drainLimit.
func Start(t *testing.T, drainLimit time.Duration, build func(*topology.Builder), options ...gale.Option) *Run {
	t.Helper()
	built, err := topology.Build("test", func(b *topology.Builder) {
		b.Set(topology.Workers(1), topology.EpochLength(50*time.Millisecond))
		build(b)
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, drain := context.WithCancel(t.Context())
	r := &Run{t: t, drain: drain, Done: make(chan struct{})}
	options = append(options, gale.Logger(slog.New(slog.NewTextHandler(&r.log, nil))), gale.Progress(r.latest.Store))
	go func() {
		defer close(r.Done)
		report, err := gale.Run(ctx, built, options...)
		r.latest.Store(report)
		r.err = err
	}()
	t.Cleanup(func() {
		if !Poll(drainLimit, r.Ended) {
			t.Errorf("the topology did not drain within %v", drainLimit)
		}
		if t.Failed() {
			t.Log(strings.Join(r.log.Values(), ""))
		}
	})
	return r
}

// Ended reports whether the run has ended.
func (r *Run) Ended() bool {
	select {
	case <-r.Done:
		return true
	default:
		return false
	}
}

// Wait returns the error of the run, once it has ended.
func (r *Run) Wait() error {
	r.t.Helper()
	Eventually(r.t, "the topology ended", r.Ended)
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

// Connector returns the latest figures of the component named "it".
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

// Warnings returns the number of warnings and errors in the log.
func (r *Run) Warnings() int { return len(r.Logged(" level=WARN ")) + len(r.Logged(" level=ERROR ")) }

// AwaitLog waits for a line that holds the text.
func (r *Run) AwaitLog(text string) {
	r.t.Helper()
	Eventually(r.t, "the log said "+text, func() bool { return len(r.Logged(text)) > 0 })
}

// ErrCrash is the error of a run that [Collect] has stopped.
var ErrCrash = errors.New("a crash")

// Collect adds a sink that passes each tuple of a stream to add. Unless crash is nil, the whole run is one
// epoch that never commits, and closing crash stops it with [ErrCrash].
func Collect[T any](b *topology.Builder, tuples topology.Stream[T], crash <-chan struct{}, add func(T)) {
	fuse := topology.AddSpout(b, "fuse", spout.Of(func(c *spout.Call[T]) error {
		if crash == nil {
			return io.EOF
		}
		select {
		case <-crash:
			return ErrCrash
		case <-c.Context().Done():
			return nil
		}
	}))
	topology.AddSink(b, "list", topology.Merge(tuples.Global(), fuse.Global()), bolt.Each(func(v T) error {
		add(v)
		return nil
	}))
	if crash != nil {
		b.Set(topology.EpochLength(time.Hour))
	}
}
