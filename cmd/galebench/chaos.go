package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/nimbus"
)

// chaos kills the processes of a cluster of its own while that counts events.
type chaos struct {
	faults, rate int
	seed         uint64
	epoch        time.Duration
	gale         string
}

func (m *chaos) command() *cobra.Command {
	c := &cobra.Command{
		Use: "chaos", Short: "Exactly-once results while workers, supervisors and nimbus are killed", Args: cobra.NoArgs,
		Long: `Starts three nimbus nodes and three supervisors as processes on loopback. Under rewind, two workers
read events from a JetStream server, count them by key, and insert each running count into SQLite.
Half the faults are a SIGKILL to a worker, a quarter to a supervisor and a quarter to the nimbus
leader. A daemon is started again only once the topology has recovered without it.

Recovery runs from the signal until the table has an event that was published after the status showed
the victim replaced. At the end, each event must have one row, with the right count.`,
	}
	c.Flags().IntVar(&m.faults, "faults", 20, "send `N` signals")
	c.Flags().IntVar(&m.rate, "rate", 2000, "publish `N` events a second")
	c.Flags().DurationVar(&m.epoch, "epoch", time.Second, "commit an epoch at this `period`")
	c.Flags().Uint64Var(&m.seed, "seed", 1, "the `number` that decides the events, and the order and times of the faults")
	c.Flags().StringVar(&m.gale, "gale", "", "the gale `program` (default: the one beside this, a build of the checkout, or the one in PATH)")
	return c
}

func (m *chaos) check([]string) error {
	return cmp.Or(
		within("faults", m.faults, 0, 10_000), within("rate", m.rate, 100, 100_000),
		within("epoch", m.epoch, 50*time.Millisecond, 10*time.Second),
	)
}

type victim string

const (
	aWorker     victim = "worker"
	aSupervisor victim = "supervisor"
	theLeader   victim = "leader"
)

// victims returns the order of the faults. Any three or more have one of each kind.
func victims(n int, random *rand.Rand) []victim {
	order := make([]victim, n)
	for i := range order {
		order[i] = [...]victim{aWorker, aSupervisor, theLeader, aWorker}[i%4]
	}
	random.Shuffle(n, func(i, j int) { order[i], order[j] = order[j], order[i] })
	return order
}

type chaosResult struct {
	Faults int `json:"faults"`
	Events int `json:"events"`
	// Wrong counts the rows that are missing, repeated or not right. FirstWrong describes one.
	Wrong      int        `json:"wrong_results"`
	FirstWrong string     `json:"first_wrong,omitempty"`
	Worst      float64    `json:"worst_recovery_s"`
	Recoveries []recovery `json:"recoveries"`
}

type recovery struct {
	Victim  victim  `json:"victim"`
	Seconds float64 `json:"seconds"`
}

func (m *chaos) measure(ctx context.Context, progress io.Writer) (_ result, err error) {
	dir, err := os.MkdirTemp("", "galebench-chaos-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err == nil || ctx.Err() != nil {
			err = errors.Join(err, os.RemoveAll(dir))
		} else {
			err = fmt.Errorf("%w\nThe cluster's logs are kept in %s", err, dir)
		}
	}()
	fmt.Fprintln(progress, "starting a cluster")
	c := &testbed{dir: dir, daemons: map[string]*daemon{}}
	defer c.close()
	if err := c.start(ctx, m.gale); err != nil {
		return nil, err
	}
	source, err := startFeed(ctx, dir, m.seed, m.rate)
	if err != nil {
		return nil, err
	}
	defer source.close()
	table, err := openCounts(dir)
	if err != nil {
		return nil, err
	}
	defer table.Close() //nolint:errcheck // It is only read.

	t := chaosTrial{testbed: c, feed: source, table: table, epoch: m.epoch, random: rand.New(rand.NewPCG(m.seed, 0))}
	return t.run(ctx, m.faults, progress)
}

// chaosTrial is a cluster, with the two ends of its topology.
type chaosTrial struct {
	*testbed
	feed   *eventFeed
	table  countTable
	epoch  time.Duration
	random *rand.Rand
}

func (t *chaosTrial) run(ctx context.Context, faults int, progress io.Writer) (*chaosResult, error) {
	if err := t.submit(ctx, t.feed.url, t.table.path, t.epoch.String()); err != nil {
		return nil, err
	}
	if err := t.awaitRow(ctx, 1); err != nil {
		return nil, err
	}
	r := &chaosResult{Recoveries: []recovery{}}
	for _, v := range victims(faults, t.random) {
		took, err := t.strike(ctx, v)
		if r.Faults++; err != nil {
			return nil, fmt.Errorf("fault %d, of a %s: %w", r.Faults, v, err)
		}
		fmt.Fprintf(progress, "fault %d of %d: %s, recovered in %.1f s\n", r.Faults, faults, v, took.Seconds())
		r.Worst, r.Recoveries = max(r.Worst, took.Seconds()), append(r.Recoveries, recovery{v, took.Seconds()})
	}

	events, err := t.feed.stop()
	if err != nil {
		return nil, err
	}
	if err := t.awaitRow(ctx, events); err != nil {
		return nil, err
	}
	ended, err := t.client.Kill(ctx, chaosName, 0)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(ended.Troubles, func(t nimbus.Trouble) bool { return t.Severity != nimbus.Warning }); i >= 0 {
		return nil, errors.New(ended.Troubles[i].Text)
	}
	rows, err := t.table.rows(ctx)
	r.Events = int(events)
	r.Wrong, r.FirstWrong = compareCounts(rows, t.feed.seed, events)
	return r, err
}

// strike kills one process at some point of an epoch, and returns how long recovery took.
func (t *chaosTrial) strike(ctx context.Context, v victim) (time.Duration, error) {
	pause, pick := time.Duration(t.random.Int64N(int64(t.epoch))), t.random.IntN(chaosWorkers)
	if v == theLeader {
		if err := t.awaitWhole(ctx); err != nil {
			return 0, err
		}
	}
	if !connector.Sleep(ctx, pause) {
		return 0, ctx.Err()
	}
	before, err := await(ctx, "the topology runs", t.client.List, allRun)
	if err != nil {
		return 0, err
	}
	worker := before.Topologies[0].Workers[pick]
	replaced := func(s *nimbus.Cluster) bool {
		return allRun(s) && !slices.ContainsFunc(s.Topologies[0].Workers, func(w nimbus.Worker) bool { return w.PID == worker.PID })
	}

	began, name := time.Now(), worker.Supervisor
	switch v {
	case aWorker:
		err = killWorker(worker)
	case aSupervisor:
		err = t.kill(name)
	case theLeader:
		name, replaced = before.Leader, func(s *nimbus.Cluster) bool { return allRun(s) && s.Leader != before.Leader }
		err = t.kill(name)
	}
	if err != nil {
		return 0, err
	}
	if _, err := await(ctx, "it is replaced", t.client.List, replaced); err != nil {
		return 0, err
	}
	if err := t.awaitRow(ctx, t.feed.published.Load()+1); err != nil {
		return 0, err
	}
	took := time.Since(began)
	if v != aWorker {
		err = t.launch(name, t.daemons[name].args...)
	}
	return took, err
}

func (t *chaosTrial) awaitRow(ctx context.Context, event int64) error {
	return poll(ctx, fmt.Sprintf("event %d has its row", event), func() error {
		latest, err := t.table.latest(ctx)
		if err == nil && latest < event {
			return fmt.Errorf("the latest row is for event %d", latest)
		}
		return err
	})
}

func (r *chaosResult) wrong() error {
	if r.Wrong == 0 {
		return nil
	}
	return fmt.Errorf("%d results are wrong; the first: %s", r.Wrong, r.FirstWrong)
}

func (r *chaosResult) text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d faults, %d events, %d wrong results. The worst recovery took %.1f s.\n\n", r.Faults, r.Events, r.Wrong, r.Worst)
	fmt.Fprintf(&b, "%-10s  %6s  %8s  %8s\n", "SIGKILL to", "faults", "median", "worst")
	for _, v := range []victim{aWorker, aSupervisor, theLeader} {
		var times []float64
		for _, rec := range r.Recoveries {
			if rec.Victim == v {
				times = append(times, rec.Seconds)
			}
		}
		if slices.Sort(times); len(times) > 0 {
			fmt.Fprintf(&b, "%-10s  %6d  %6.1f s  %6.1f s\n", v, len(times), times[len(times)/2], times[len(times)-1])
		}
	}
	return b.String()
}
