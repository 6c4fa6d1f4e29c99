//go:build unix

package e2e

import (
	"context"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/apps"
	"github.com/gale-stream/gale/service"
)

// maxPause is how long a hand-over may keep a caller from its answer.
const maxPause = 200 * time.Millisecond

// traffic is what has come of the requests that were asked during some work.
type traffic struct {
	// misses holds the errors. slowest is the longest that a request took, and pause the longest time without any answer.
	misses         []error
	slowest, pause time.Duration
}

// under does some work, and a little waiting before and after, while ask is called at a steady pace.
func under(every time.Duration, ask func(n int) error, work func()) (seen traffic) {
	var asking sync.WaitGroup
	var mu sync.Mutex
	var answered time.Time
	once := func(n int) {
		began := time.Now()
		err := ask(n)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			seen.misses = append(seen.misses, err)
			return
		}
		if !answered.IsZero() {
			seen.pause = max(seen.pause, time.Since(answered))
		}
		answered, seen.slowest = time.Now(), max(seen.slowest, time.Since(began))
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	asking.Go(func() {
		for n := 0; wait.For(ctx, every); n++ {
			asking.Go(func() { once(n) })
		}
	})
	time.Sleep(20 * every)
	work()
	time.Sleep(20 * every)
	stop()
	asking.Wait()
	return seen
}

// booth is a farm that runs [apps.Tickets] as "p", with a caller.
type booth struct {
	*farm
	port *service.Port[apps.Draw, int]

	mu sync.Mutex
	// drawn holds the tickets of the keys that the caller asks for.
	drawn [8][]int
}

func openBooth(t testbed, args ...string) *booth {
	b := &booth{farm: startFarm(t, "a", "b", "c")}
	succeed(t, b.tickets(args...))
	var err error
	b.port, err = service.Dial[apps.Draw, int](b.context(), b.callerFile(), "p", "draw")
	require.NoError(t, err)
	t.Cleanup(b.port.Close)
	return b
}

func (b *booth) tickets(args ...string) invocation {
	return b.command("tickets", append([]string{"submit", "--name", "p", "--workers", "2", "--slots", "1"}, args...)...)
}

func (b *booth) draw(n int) error {
	key := n % len(b.drawn)
	answer, err := b.port.Ask(b.t.Context(), apps.Draw{Key: key})
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil {
		b.drawn[key] = append(b.drawn[key], answer.Value)
	}
	return err
}

// checkTickets sees that no ticket was skipped or drawn twice.
func (b *booth) checkTickets() {
	for key, tickets := range b.drawn {
		for i, ticket := range slices.Sorted(slices.Values(tickets)) {
			require.Equal(b.t, i+1, ticket, "of key %d", key)
		}
	}
}

// handOvers returns a way to cause each kind of hand-over. The last takes a supervisor away.
func (b *booth) handOvers() []namedWork {
	return []namedWork{
		{"replace", func() { succeed(b.t, b.tickets("--replace")) }},
		{"rollback", func() { b.gale("rollback", "p") }},
		{"rebalance", func() { b.gale("rebalance", "p", "--parallelism", "roll=3") }},
		{"supervisor", func() {
			leaving := b.supervisors[b.reaches(control.Running).Workers[0].Supervisor]
			leaving.Signal(syscall.SIGTERM)
			leaving.Exits(0)
			b.reaches(control.Running)
		}},
	}
}

type namedWork struct {
	name string
	work func()
}

func TestAHandOverLosesNoRequestAndNoState(t *testing.T) {
	simulated(t, func(t *simulation) {
		t.world.SetLatency(time.Millisecond)
		b := openBooth(t)
		for _, h := range b.handOvers() {
			before := b.reaches(control.Running)
			seen := under(5*time.Millisecond, b.draw, h.work)
			after := b.reaches(control.Running)
			t.Logf("%s: %+v, and the status has a gap of %v", h.name, seen, after.Gap)
			assert.NotEqual(t, before.Worker(0), after.Worker(0), h.name)
			assert.Empty(t, seen.misses, h.name)
			assert.Less(t, seen.slowest, maxPause, h.name)
			assert.InDelta(t, seen.slowest, after.Gap, float64(20*time.Millisecond), "%s: the gap is what callers saw", h.name)
			assert.Zero(t, after.Restarts, h.name)
		}
		b.checkTickets()
	})
}

func TestWorkersThatFailToOpenLeaveThePresentOnesUntouched(t *testing.T) {
	simulated(t, func(t *simulation) {
		b := openBooth(t, "--most-tasks", "2")
		before := b.until("it has its pids", func(s control.Status) bool { return !slices.Contains(pidsOf(s), 0) })
		for _, failing := range []invocation{b.tickets("--replace", "--most-tasks", "1"), b.command("gale", "rebalance", "p", "--parallelism", "roll=3")} {
			seen := under(5*time.Millisecond, b.draw, func() { assert.Contains(t, t.start(failing).Exits(1).Stderr, "too many tasks") })
			assert.Empty(t, seen.misses)
			assert.Less(t, seen.slowest, 5*time.Millisecond)
		}
		assert.Equal(t, pidsOf(before), pidsOf(b.reaches(control.Running)))
		b.checkTickets()
	})
}

func TestAHandOverDoesNotWaitForACallWhoseRootHasExpired(t *testing.T) {
	simulated(t, func(t *simulation) {
		b := openBooth(t)
		for _, h := range b.handOvers() {
			under(5*time.Millisecond, b.draw, func() {})
			_, err := b.port.Ask(t.Context(), apps.Draw{Stuck: true})
			require.ErrorIs(t, err, context.DeadlineExceeded)
			h.work()
			after := b.reaches(control.Running)
			assert.Less(t, after.Gap, maxPause, h.name)
			assert.False(t, after.GapCut, h.name)
		}
		assert.Empty(t, under(5*time.Millisecond, b.draw, func() {}).misses)
		b.checkTickets()
	})
}

func TestSlowCallsMeetTheirDeadlineIfNothingIsCarriedOver(t *testing.T) {
	simulated(t, func(t *simulation) {
		c := startEcho(t)
		port := c.dialEcho("wide")
		ask := func(int) error { _, err := shout(port, time.Second, 700*time.Millisecond); return err }
		for _, handOver := range []invocation{c.echo("--replace"), c.command("gale", "rebalance", "echo", "--parallelism", "wide-wall=3")} {
			seen := under(20*time.Millisecond, ask, func() { succeed(t, handOver) })
			assert.Empty(t, seen.misses)
			assert.Less(t, seen.slowest, 720*time.Millisecond)
		}
	})
}

// BenchmarkHandOver reports, for each kind of hand-over of a million keys on real processes, the longest time without an
// answer, the slowest request, the gap that the status shows, and the requests that got no answer.
func BenchmarkHandOver(b *testing.B) {
	const keys, atOnce = 1_000_000, 10_000
	for range b.N {
		booth := openBooth(machine{b})
		for key := len(booth.drawn); key < keys; key += atOnce {
			ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
			_, err := booth.port.Ask(ctx, apps.Draw{Key: key, More: atOnce - 1})
			cancel()
			require.NoError(b, err)
		}
		lost := 0
		for _, h := range append([]namedWork{{"calm", func() { time.Sleep(3 * time.Second) }}}, booth.handOvers()...) {
			seen := under(2*time.Millisecond, booth.draw, h.work)
			b.ReportMetric(seen.pause.Seconds()*1e3, h.name+"-pause-ms")
			b.ReportMetric(seen.slowest.Seconds()*1e3, h.name+"-slowest-ms")
			b.ReportMetric(booth.reaches(control.Running).Gap.Seconds()*1e3, h.name+"-gap-ms")
			b.ReportMetric(float64(len(seen.misses)), h.name+"-lost")
			lost += len(seen.misses)
		}
		if lost == 0 { // or else a ticket may have been drawn for a caller that had gone
			booth.checkTickets()
		}
	}
}
