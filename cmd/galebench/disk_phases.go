package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// steps is a spout that calls each of its functions until that returns false.
type steps []func(*spout.Call[profileOp]) (more bool)

func (s *steps) spout() *steps { return s }

func (s *steps) Next(c *spout.Call[profileOp]) error {
	if len(*s) == 0 {
		return io.EOF
	}
	if !(*s)[0](c) {
		*s = (*s)[1:]
	}
	return nil
}

// everyKey returns a step that emits an action for each key.
func (m *onDisk) everyKey(action profileAction) func(*spout.Call[profileOp]) bool {
	var n uint64
	return func(c *spout.Call[profileOp]) bool {
		c.Emit(profileOp{profileKey(n), action})
		n++
		return n < m.keys()
	}
}

func (m *onDisk) fill(ctx context.Context, progress io.Writer) (result, error) {
	fmt.Fprintf(progress, "filling %s keys\n", whole(m.keys()))
	report, err := run(ctx, func(b *topology.Builder) {
		bulk := steps{m.everyKey(createProfile)}
		m.addProfiles(b, new(profileTally), topology.AddSpout(b, "bulk", bulk.spout, topology.Deadline(time.Minute)))
	}, gale.StateIn(m.checkpointDir()))
	if err != nil {
		return nil, err
	}
	r := &fillResult{Seconds: report.Elapsed.Seconds(), CheckpointMiB: mebibytes(sizeOf(m.checkpointDir()))}
	r.PeakMiB, err = peakResidentMiB()
	return r, err
}

// serving is the second phase. The steps of its waiting spout come first, and then those of its live one.
type serving struct {
	*onDisk
	progress io.Writer
	tally    profileTally
	watch    diskWatch
	random   *rand.Rand
	result   serveResult
	// measured is closed once the waiting spout is done.
	measured chan struct{}
	// began is when the current step did, and sent how many visits it has emitted.
	began time.Time
	sent  uint64
}

func (m *onDisk) serve(ctx context.Context, progress io.Writer) (result, error) {
	s := &serving{onDisk: m, progress: progress, random: rand.New(rand.NewPCG(1, 2)), measured: make(chan struct{})}
	defer s.watch.stop()
	s.begin("restoring")
	report, err := run(ctx, func(b *topology.Builder) {
		bulk := steps{s.restored, m.everyKey(checkProfile), s.checked, s.flood, s.flooded}
		live := steps{s.await, s.pace, s.paced}
		m.addProfiles(b, &s.tally,
			topology.AddSpout(b, "bulk", bulk.spout, topology.Deadline(time.Minute)),
			topology.AddSpout(b, "live", live.spout, topology.Live(), topology.Deadline(100*time.Millisecond)))
	}, gale.StateIn(m.checkpointDir()))
	if err != nil {
		return nil, err
	}
	r, bulk, live := &s.result, report.Spouts[0].Outcomes, report.Spouts[1]
	if bulk.Complete != bulk.Emitted {
		return nil, fmt.Errorf("roots of the waiting spout have missed: %+v", bulk)
	}
	r.Roots, r.Latency = live.Outcomes.Emitted, live.Latency
	r.OnTime = float64(live.Outcomes.Complete) / float64(max(r.Roots, 1))
	r.PeakMiB, err = peakResidentMiB()
	return r, errors.Join(err, checkCounted(s.tally.visits.Load()-(bulk.Complete-m.keys()), live.Outcomes))
}

// begin ends a step, and returns how long it took.
func (s *serving) begin(next string) (seconds float64) {
	fmt.Fprintln(s.progress, next)
	seconds = time.Since(s.began).Seconds()
	s.began, s.sent = time.Now(), 0
	return seconds
}

// behind reports whether the bolt has yet to make so many calls, and if so waits a little.
func (s *serving) behind(calls uint64) bool {
	if s.tally.calls.Load() >= calls {
		return false
	}
	time.Sleep(time.Millisecond)
	return true
}

func (s *serving) visit() profileOp {
	s.sent++
	return profileOp{profileKey(s.random.Uint64N(s.keys())), visitProfile}
}

func (s *serving) restored(*spout.Call[profileOp]) bool {
	s.result.RestoreSeconds = s.begin("checking every key")
	return false
}

func (s *serving) checked(*spout.Call[profileOp]) bool {
	if s.behind(s.keys()) {
		return true
	}
	s.result.Checked = s.tally.calls.Load()
	s.watch.start(s.onDisk)
	s.begin("measuring capacity")
	return false
}

func (s *serving) flood(c *spout.Call[profileOp]) bool {
	const ahead = 4096 // so that the step ends on time
	if s.sent < ahead || !s.behind(s.keys()+s.sent-ahead) {
		c.Emit(s.visit())
	}
	return time.Since(s.began) < s.length/2
}

func (s *serving) flooded(*spout.Call[profileOp]) bool {
	if s.behind(s.keys() + s.sent) {
		return true
	}
	s.result.Capacity = float64(s.sent) / time.Since(s.began).Seconds()
	s.result.Rate = s.result.Capacity / 2
	close(s.measured)
	return false
}

func (s *serving) await(c *spout.Call[profileOp]) bool {
	select {
	case <-c.Context().Done():
		return true
	case <-s.measured:
		s.watch.forget()
		s.begin("running at " + whole(s.result.Rate) + " a second")
		return false
	}
}

// pace starts each root's clock when it is due, however late it is sent.
func (s *serving) pace(c *spout.Call[profileOp]) bool {
	time.Sleep(time.Millisecond)
	for now := time.Since(s.began); ; {
		due := time.Duration(float64(s.sent) / s.result.Rate * float64(time.Second))
		if due > min(now, s.length) {
			return due <= s.length
		}
		c.EmitTimed(s.visit(), spout.Timing{Arrival: s.began.Add(due)})
	}
}

func (s *serving) paced(*spout.Call[profileOp]) bool {
	s.watch.stop()
	s.result.Checkpoints, s.result.EachMiB = s.watch.checkpoints()
	s.result.ScratchMiB = mebibytes(sizeOf(s.scratchDir()))
	s.begin("adding up the state")
	return false
}
