package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

type state struct {
	keys   int
	length time.Duration
}

func (m *state) command() *cobra.Command {
	c := &cobra.Command{
		Use: "state", Short: "What checkpoints of many keys cost", Args: cobra.NoArgs,
		Long: `Counts the numbers of a live source in keyed state, with two tasks in one worker. The keys come in
turn, so a checkpoint finds as many changed as it can. Each run first gives every key a value.

Capacity is measured with nothing stored, and with checkpoints synced to a temporary folder every
second. Then both run at half the first capacity, under a deadline of 100 ms. Memory is the live heap
after a run's last number.`,
	}
	c.Flags().IntVar(&m.keys, "keys", 1_000_000, "count by `N` keys")
	c.Flags().DurationVar(&m.length, "length", 8*time.Second, "go on for this `time` once all keys are there")
	return c
}

func (m *state) check([]string) error {
	return cmp.Or(within("keys", m.keys, 1, 100_000_000), within("length", m.length, time.Millisecond, time.Hour))
}

type stateResult struct {
	Keys   int       `json:"keys"`
	Rate   float64   `json:"rate_per_s"`
	Plain  stateMode `json:"not_stored"`
	Stored stateMode `json:"stored"`
}

type stateMode struct {
	Capacity float64 `json:"capacity_per_s"`
	Roots    uint64  `json:"roots"`
	Missed   uint64  `json:"missed"`
	P99      float64 `json:"p99_ms"`
	Max      float64 `json:"max_ms"`
	HeapMB   float64 `json:"heap_mb"`
	DiskMB   float64 `json:"disk_mb"`
}

func (m *state) measure(ctx context.Context, progress io.Writer) (_ result, err error) {
	dir, err := os.MkdirTemp("", "galebench-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	r := &stateResult{Keys: m.keys}
	for _, mode := range []struct {
		name string
		*stateMode
		opts []gale.Option
	}{{"not stored", &r.Plain, nil}, {"stored", &r.Stored, []gale.Option{gale.StateIn(dir), gale.Fresh()}}} {
		fmt.Fprintf(progress, "%s: measuring capacity\n", mode.name)
		source := &keyStream{keys: int64(m.keys), length: m.length / 2}
		if _, err := m.run(ctx, source, time.Minute, &mode.HeapMB, mode.opts); err != nil {
			return nil, err
		}
		mode.Capacity = source.perSecond
		r.Rate = cmp.Or(r.Rate, mode.Capacity/2)

		fmt.Fprintf(progress, "%s: running at %s a second\n", mode.name, whole(r.Rate))
		report, err := m.run(ctx, &keyStream{keys: int64(m.keys), length: m.length, rate: r.Rate}, 100*time.Millisecond, &mode.HeapMB, mode.opts)
		if err != nil {
			return nil, err
		}
		mode.Roots, mode.Missed = report.Outcomes.Emitted, report.Outcomes.Emitted-report.Outcomes.Complete
		mode.P99, mode.Max = millis(report.Latency.P99), millis(report.Latency.Max)
	}
	r.Stored.DiskMB, err = folderMB(dir)
	return r, err
}

func (m *state) run(ctx context.Context, source *keyStream, deadline time.Duration, heapMB *float64, opts []gale.Option) (*gale.Report, error) {
	var sums [2]uint64
	r, err := run(ctx, func(b *topology.Builder) {
		b.Set(topology.Workers(1))
		keys := topology.AddSpout(b, "keys", func() *keyStream { return source }, topology.Live(), topology.Deadline(deadline))
		topology.AddStateful(b, "count", topology.ByKey(keys, func(key int64) int64 { return key }), func(s *bolt.State[int64, uint64]) *keyCounter {
			return &keyCounter{counts: s, sums: &sums, heapMB: heapMB}
		}, topology.Parallelism(len(sums)))
	}, opts...)
	if err != nil {
		return nil, err
	}
	return r, checkCounted(sums[0]+sums[1], r.Outcomes)
}

// checkCounted holds the roots in the state against the ledger. One that was counted just in time may have
// been reported with a late one, and so have expired.
func checkCounted(roots uint64, l outcome.Ledger) error {
	if roots < l.Complete || roots > l.Complete+l.Expired {
		return fmt.Errorf("the state counts %d roots, and the ledger %d complete and %d expired", roots, l.Complete, l.Expired)
	}
	return nil
}

type keyCounter struct {
	counts *bolt.State[int64, uint64]
	sums   *[2]uint64
	heapMB *float64
	task   int
}

var (
	_ bolt.Opener      = (*keyCounter)(nil)
	_ bolt.Sink[int64] = (*keyCounter)(nil)
	_ io.Closer        = (*keyCounter)(nil)
)

func (k *keyCounter) Open(_ context.Context, t bolt.Task) error {
	k.task = t.Index
	return nil
}

func (k *keyCounter) Execute(_ *bolt.SinkCall, key int64) error {
	k.counts.Set(key, k.counts.Get(key)+1)
	return nil
}

func (k *keyCounter) Close() error {
	for _, n := range k.counts.All() {
		k.sums[k.task] += n
	}
	if k.task == 0 {
		*k.heapMB = liveHeapMB()
	}
	return nil
}

// keyStream is a spout of all keys in turn: at a rate, or with 0 as fast as they are taken. It ends
// a time after the first round.
type keyStream struct {
	keys   int64
	rate   float64
	length time.Duration

	start, filled  time.Time
	sent, atFilled int64
	// perSecond is its rate after the first round.
	perSecond float64
}

func (s *keyStream) Next(c *spout.Call[int64]) error {
	now := time.Now()
	switch s.start = cmp.Or(s.start, now); {
	case s.sent < s.keys:
	case s.filled.IsZero():
		s.filled, s.atFilled = now, s.sent
	case now.Sub(s.filled) >= s.length:
		s.perSecond = float64(s.sent-s.atFilled) / now.Sub(s.filled).Seconds()
		return io.EOF
	}
	const bunch = 1024
	if s.rate > 0 { // a bunch's clock starts when it is due
		now = s.start.Add(time.Duration(float64(s.sent) / s.rate * float64(time.Second)))
		time.Sleep(time.Until(now))
	}
	for range bunch {
		c.EmitTimed(s.sent%s.keys, spout.Timing{Arrival: now})
		s.sent++
	}
	return nil
}

func folderMB(dir string) (mb float64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			mb += float64(info.Size()) / 1e6
		}
		return err
	})
	return mb, err
}

func (r *stateResult) text() string {
	row := func(name string, of func(stateMode) string) []string {
		return []string{name, of(r.Plain), of(r.Stored)}
	}
	return table(
		[]string{whole(r.Keys) + " keys", "Not stored", "Stored"},
		row("capacity, a second", func(m stateMode) string { return whole(m.Capacity) }),
		row("roots at "+whole(r.Rate)+" a second", func(m stateMode) string { return whole(m.Roots) }),
		row("  missed", func(m stateMode) string { return whole(m.Missed) }),
		row("  p99", func(m stateMode) string { return fmt.Sprintf("%.1f ms", m.P99) }),
		row("  longest", func(m stateMode) string { return fmt.Sprintf("%.1f ms", m.Max) }),
		row("heap", func(m stateMode) string { return whole(m.HeapMB) + " MB" }),
		row("disk", func(m stateMode) string { return whole(m.DiskMB) + " MB" }),
	)
}
