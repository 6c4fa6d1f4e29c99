// Package connectors runs topologies and real servers for the tests of connectors. All servers
// are on loopback.
package connectors

import (
	"flag"
	"io"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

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

// Start is [localrun.Start] for a built-in connector, which must drain promptly.
func Start(t *testing.T, build func(*topology.Builder), options ...gale.Option) *localrun.Run {
	t.Helper()
	return localrun.Start(t, 10*time.Second, build, options...)
}

// Reading is a run of a spout into a list.
type Reading[T any] struct {
	*localrun.Run
	localrun.List[T]
	t     *testing.T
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
	r := &Reading[T]{t: t}
	if s.Uncommitted {
		r.crash = make(chan struct{})
	}
	var options []gale.Option
	if s.State != "" {
		options = append(options, gale.StateIn(s.State))
	}
	r.Run = Start(t, func(b *topology.Builder) {
		localrun.Collect(b, topology.AddSpout(b, "it", newSpout, s.Spout...), r.crash, r.Add)
	}, options...)
	return r
}

// Crash stops an uncommitted run at once.
func (r *Reading[T]) Crash() {
	r.t.Helper()
	close(r.crash)
	require.ErrorIs(r.t, r.Wait(), localrun.ErrCrash)
}

// Writing is a run of a channel into a shadowed sink.
type Writing[T any] struct {
	*localrun.Run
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
func WriteEpoch[T any](t *testing.T, newSink func() bolt.Sink[T], writer string, epoch uint64, values ...T) *localrun.Run {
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
