package source_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine"
	"github.com/gale-stream/gale/internal/engine/rig"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// address is a port that one spout at a time can bind.
type address struct {
	mu      sync.Mutex
	holder  chan int
	refusal error
	handled []int
}

func (a *address) bind(to chan int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.holder != nil {
		return fmt.Errorf("bind: %w", syscall.EADDRINUSE)
	}
	if a.refusal == nil {
		a.holder = to
	}
	return a.refusal
}

func (a *address) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.holder = nil
}

// send reports whether anyone has taken the numbers.
func (a *address) send(numbers ...int) bool {
	synctest.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := 0; a.holder != nil && i < len(numbers); i++ {
		a.holder <- numbers[i]
	}
	return a.holder != nil
}

func (a *address) handle(n int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.handled = append(a.handled, n)
	return nil
}

func (a *address) results() []int {
	synctest.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.handled)
}

// receiver emits one number in each call.
type receiver struct {
	at    *address
	taken chan int
}

func (r *receiver) Next(c *spout.Call[int]) error {
	if len(r.taken) > 0 {
		c.Emit(<-r.taken)
		return nil
	}
	select {
	case n := <-r.taken:
		c.Emit(n)
	case <-c.Context().Done():
	}
	return c.Context().Err()
}

// listening takes one more number, -1, while it stops.
type listening struct{ receiver }

func (l *listening) Listen(context.Context) (func(), error) {
	return func() {
		l.at.release()
		time.Sleep(2 * time.Second)
		l.taken <- -1
	}, l.at.bind(l.taken)
}

// opening binds in Open.
type opening struct{ receiver }

func (o *opening) Open(context.Context, spout.Task) error { return o.at.bind(o.taken) }
func (o *opening) Close() error                           { o.at.release(); return nil }

func (a *address) listening() spout.Spout[int] { return &listening{receiver{a, make(chan int, 10)}} }
func (a *address) opening() spout.Spout[int]   { return &opening{receiver{a, make(chan int, 10)}} }

// version opens the one worker of a topology.
func (a *address) version(t *testing.T, standby bool, spouts ...func() spout.Spout[int]) (*engine.Worker, error) {
	built, err := topology.Build("test", func(b *topology.Builder) {
		b.Set(topology.Workers(1))
		for i, newSpout := range spouts {
			topology.AddSink(b, fmt.Sprint("out", i), topology.AddSpout(b, fmt.Sprint("in", i), newSpout).Global(), bolt.Each(a.handle))
		}
	})
	require.NoError(t, err)
	network := rig.Memory(1, nil)[0]
	w, err := engine.New(engine.Config{Program: (*engine.Program)(built), Placement: make([]int, 2*len(spouts)), Network: network, Standby: standby})
	require.NoError(t, err)
	require.NoError(t, network.Listen(func(from int, msg []byte) { _ = w.Receive(from, msg) }))
	t.Cleanup(func() {
		w.Close()
		network.Close()
		time.Sleep(time.Minute) // for a stop that is slow
	})
	return w, w.Open(t.Context())
}

func (a *address) open(t *testing.T, standby bool, spouts ...func() spout.Spout[int]) *engine.Worker {
	w, err := a.version(t, standby, spouts...)
	require.NoError(t, err)
	return w
}

func takeOver(t *testing.T, w *engine.Worker) {
	require.NoError(t, w.Restore(t.Context(), checkpoint.Record{}))
	w.Start()
}

func listen(t *testing.T, w *engine.Worker) error {
	w.Listen()
	return w.AwaitListening(t.Context())
}

func drain(t *testing.T, w *engine.Worker) {
	w.Drain()
	<-w.Done()
	require.NoError(t, w.Err())
}

func inBubble(t *testing.T, f func(*testing.T, *address)) {
	synctest.Test(t, func(t *testing.T) { f(t, new(address)) })
}

func TestAVersionThatStandsByTakesNothingUntilItListens(t *testing.T) {
	for name, kind := range map[string]func(*address) spout.Spout[int]{"in Listen": (*address).listening, "in Open": (*address).opening} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, a *address) {
				w := a.open(t, true, func() spout.Spout[int] { return kind(a) })
				time.Sleep(time.Minute)
				assert.False(t, a.send(0))
				require.NoError(t, listen(t, w))
				assert.True(t, a.send(1, 2))
				assert.Empty(t, a.results())
				takeOver(t, w)
				assert.Equal(t, []int{1, 2}, a.results())
			})
		})
	}
}

func TestADrainFinishesAllThatWasTaken(t *testing.T) {
	inBubble(t, func(t *testing.T, a *address) {
		w := a.open(t, false, a.listening)
		assert.True(t, a.send(1, 2, 3), "a worker that starts with its topology listens once it is open")
		w.Drain()
		time.Sleep(3 * time.Second)
		w.Start()
		drain(t, w)
		assert.Equal(t, []int{1, 2, 3, -1}, a.results())
	})
}

// lingering takes a time to stop listening.
type lingering struct {
	receiver
	takes time.Duration
}

func (l *lingering) Listen(context.Context) (func(), error) {
	return func() { time.Sleep(l.takes) }, l.at.bind(l.taken)
}

func TestASpoutThatDoesNotStopInTimeHasLostAnUnknownNumberOfRoots(t *testing.T) {
	for takes, lost := range map[time.Duration]bool{4 * time.Second: false, 6 * time.Second: true} {
		inBubble(t, func(t *testing.T, a *address) {
			w := a.open(t, false, func() spout.Spout[int] { return &lingering{receiver{a, make(chan int, 10)}, takes} })
			w.Start()
			assert.True(t, a.send(1))
			drain(t, w)
			figures := w.Snapshot()
			assert.EqualValues(t, 1, figures.Ledger.Complete)
			assert.Equal(t, lost, figures.Tally.Uncounted, takes)
			assert.Equal(t, lost, len(figures.Components[0].Errors) == 1, takes)
		})
	}
}

func TestAPortPassesToTheNextVersion(t *testing.T) {
	inBubble(t, func(t *testing.T, a *address) {
		old := a.open(t, false, a.listening)
		old.Start()
		next := a.open(t, true, a.listening)
		require.NoError(t, listen(t, next))
		time.Sleep(time.Second)
		assert.True(t, a.send(1))
		old.Drain()
		time.Sleep(10 * time.Millisecond)
		assert.True(t, a.send(2))
		drain(t, old)
		takeOver(t, next)
		assert.Equal(t, []int{1, -1, 2}, a.results(), "Next was blocked while the old spout stopped")
	})
}

func TestASpoutThatBindsInOpenCanBeReplaced(t *testing.T) {
	for _, besideAListener := range []bool{false, true} {
		inBubble(t, func(t *testing.T, a *address) {
			old := a.open(t, false, a.opening)
			old.Start()
			spouts := []func() spout.Spout[int]{a.opening}
			if besideAListener {
				spouts = append(spouts, new(address).listening)
			}
			next := a.open(t, true, spouts...)
			require.NoError(t, listen(t, next))
			drain(t, old)
			takeOver(t, next)
			assert.True(t, a.send(1))
			assert.Equal(t, []int{1}, a.results())
		})
	}
}

func TestAPortThatStaysTakenIsAnOutage(t *testing.T) {
	for _, kind := range []func(*address) spout.Spout[int]{(*address).listening, (*address).opening} {
		for _, freed := range []bool{false, true} {
			inBubble(t, func(t *testing.T, a *address) {
				require.NoError(t, a.bind(make(chan int)))
				w := a.open(t, true, func() spout.Spout[int] { return kind(a) })
				takeOver(t, w)
				time.Sleep(3 * time.Second)
				assert.Contains(t, w.Snapshot().Components[0].Outage, "address already in use")
				if freed {
					a.release()
					time.Sleep(300 * time.Millisecond)
					assert.Empty(t, w.Snapshot().Components[0].Outage)
					assert.True(t, a.send(1))
				}
				drain(t, w)
				assert.Equal(t, freed, slices.Contains(a.results(), 1))
			})
		}
	}
}

func TestASpoutThatCanNeverListenFailsItsWorker(t *testing.T) {
	inBubble(t, func(t *testing.T, a *address) {
		a.refusal = errors.New("permission denied")
		_, err := a.version(t, false, a.listening)
		require.EqualError(t, err, "in0: listening failed: permission denied")
		require.EqualError(t, listen(t, a.open(t, true, a.listening)), "in0: listening failed: permission denied")
		require.EqualError(t, listen(t, a.open(t, true, a.opening)), "in0: opening failed: permission denied")
		_, err = a.version(t, true, a.opening, new(address).listening)
		require.EqualError(t, err, "opening in0: permission denied", "before the other spout has listened")
	})
}

func TestNoCallBeginsOnceThePermitHasEnded(t *testing.T) {
	inBubble(t, func(t *testing.T, a *address) {
		w := a.open(t, false, a.listening)
		w.RunUntil(time.Now().Add(time.Second))
		w.Start()
		assert.True(t, a.send(1))
		time.Sleep(time.Second)
		assert.True(t, a.send(2))
		time.Sleep(10 * time.Millisecond)
		assert.Equal(t, []int{1}, a.results())
		w.RunUntil(time.Now().Add(time.Second))
		time.Sleep(10 * time.Millisecond)
		assert.Equal(t, []int{1, 2}, a.results())
	})
}

func TestASpoutListensAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, a *address) {
		w := a.open(t, false, a.listening)
		w.Start()
		w.SuspendTraffic(true)
		assert.False(t, a.send(1))
		time.Sleep(time.Minute)
		w.SuspendTraffic(false)
		assert.True(t, a.send(2))
		assert.Equal(t, []int{-1, 2}, a.results())
	})
}
