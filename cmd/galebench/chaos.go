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

	"github.com/gale-stream/gale/internal/testing/lan"
)

// chaos kills, freezes and cuts off the processes of a cluster of its own while that counts events.
type chaos struct {
	faults, rate int
	seed         uint64
	epoch, busy  time.Duration
	gale         string
}

func (m *chaos) command() *cobra.Command {
	c := &cobra.Command{
		Use: "chaos", Short: "Exactly-once results while workers, supervisors and nimbus are killed, frozen and cut off", Args: cobra.NoArgs,
		Long: `Starts three nimbus nodes and three supervisors as processes, with TLS. At default settings, two workers
read events from a JetStream server, count them by key, and insert each running count into SQLite.

First, four busy threads for each CPU saturate the machine, with no fault. A worker that is restarted
meanwhile is a false death.

Then a worker, a supervisor or the leader is killed or frozen. A supervisor, the leader, a follower or the link
between two followers is cut off. A fault ends only once the topology has recovered in spite of it, and a
daemon's freeze or a cut lasts 8 s at least. Cuts need Linux with iproute2 and nftables, and root or user
namespaces: each daemon then has a network namespace. Otherwise they all run on loopback, and nothing is cut.

Recovery runs from the fault until the table has an event that was published after nimbus showed the victim
replaced, or the link down. The gap is the longest time without a new row, until the cluster is whole again.
It includes the wait for an epoch's end. At the end, each event must have one row, with the right count.`,
	}
	c.Flags().IntVar(&m.faults, "faults", 2*len(allFaults), "deal `N` faults")
	c.Flags().IntVar(&m.rate, "rate", 2000, "publish `N` events a second")
	c.Flags().DurationVar(&m.epoch, "epoch", time.Second, "commit an epoch at this `period`")
	c.Flags().DurationVar(&m.busy, "busy", 30*time.Second, "saturate the CPUs for this `time`")
	c.Flags().Uint64Var(&m.seed, "seed", 1, "the `number` that decides the events, and the order and times of the faults")
	c.Flags().StringVar(&m.gale, "gale", "", "the gale `program` (default: the one beside this, a build of the checkout, or the one in PATH)")
	return c
}

func (m *chaos) check([]string) error {
	return cmp.Or(
		within("faults", m.faults, 0, 10_000), within("rate", m.rate, 100, 100_000),
		within("epoch", m.epoch, 50*time.Millisecond, 10*time.Second), within("busy", m.busy, 0, time.Hour),
	)
}

type chaosResult struct {
	Faults int `json:"faults"`
	Events int `json:"events"`
	// Wrong counts the rows that are missing, repeated or not right. FirstWrong describes one.
	Wrong      int    `json:"wrong_results"`
	FirstWrong string `json:"first_wrong,omitempty"`
	// Worst is the longest recovery from a kill, and WorstSilent from a freeze or a cut.
	Worst       float64    `json:"worst_recovery_s"`
	WorstSilent float64    `json:"worst_silent_recovery_s"`
	Recoveries  []recovery `json:"recoveries"`
	busyResult
}

type recovery struct {
	fault
	Seconds float64 `json:"seconds"`
	Gap     float64 `json:"gap_s"`
}

func (r *chaosResult) add(took recovery) {
	worst := &r.WorstSilent
	if took.Blow == killed {
		worst = &r.Worst
	}
	r.Faults, *worst, r.Recoveries = r.Faults+1, max(*worst, took.Seconds), append(r.Recoveries, took)
}

func (m *chaos) measure(ctx context.Context, progress io.Writer) (_ result, err error) {
	dir, err := os.MkdirTemp("", "galebench-chaos-")
	if err != nil {
		return nil, err
	}
	logged := false
	defer func() {
		if err == nil || ctx.Err() != nil || !logged {
			err = errors.Join(err, os.RemoveAll(dir))
		} else {
			err = fmt.Errorf("%w\nThe cluster's logs are kept in %s", err, dir)
		}
	}()
	if m.gale == "" {
		if m.gale, err = findGale(ctx, dir); err != nil {
			return nil, err
		}
	}
	c := &testbed{dir: dir, gale: m.gale, daemons: map[string]*daemon{}, hub: lan.Host{Address: "127.0.0.1"}}
	if description := os.Getenv(networkVariable); description != "" {
		if err := c.adopt(description); err != nil {
			return nil, err
		}
	} else if network, err := lan.New(len(daemonNames)); err == nil {
		defer network.Close()
		return m.onHub(ctx, network, progress)
	} else {
		fmt.Fprintln(progress, "no links will be cut:", err)
	}
	logged = true
	return m.runOn(ctx, c, progress)
}

func (m *chaos) runOn(ctx context.Context, c *testbed, progress io.Writer) (*chaosResult, error) {
	fmt.Fprintln(progress, "starting a cluster")
	defer c.close()
	if err := c.start(ctx); err != nil {
		return nil, err
	}
	source, err := startFeed(ctx, c.dir, c.hub.Address, m.seed, m.rate)
	if err != nil {
		return nil, err
	}
	defer source.close()
	table, err := openCounts(c.dir)
	if err != nil {
		return nil, err
	}
	defer table.Close() //nolint:errcheck // It is only read.

	t := &chaosTrial{testbed: c, feed: source, table: table, epoch: m.epoch, random: rand.New(rand.NewPCG(m.seed, 0))}
	return t.run(ctx, m.busy, m.faults, progress)
}

func (r *chaosResult) wrong() error {
	if r.Wrong == 0 {
		return nil
	}
	return fmt.Errorf("%d results are wrong; the first: %s", r.Wrong, r.FirstWrong)
}

func (r *chaosResult) text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d faults, %d events, %d wrong results.\nThe worst recovery took %.1f s after a kill, and %.1f s after a freeze or a cut.\n",
		r.Faults, r.Events, r.Wrong, r.Worst, r.WorstSilent)
	fmt.Fprintf(&b, "%.0f s of saturated CPUs caused %d false deaths, and a longest gap of %.1f s.\n\n", r.Busy, r.FalseDeaths, r.BusyGap)
	fmt.Fprintf(&b, "%-18s  %6s  %8s  %8s  %11s\n", "", "faults", "median", "worst", "longest gap")
	for _, blow := range []blow{killed, frozen, cutOff} {
		for _, v := range []victim{aWorker, aSupervisor, theLeader, aFollower, aLink} {
			var times []float64
			var gap float64
			for _, took := range r.Recoveries {
				if took.fault == (fault{blow, v}) {
					times, gap = append(times, took.Seconds), max(gap, took.Gap)
				}
			}
			if slices.Sort(times); len(times) > 0 {
				fmt.Fprintf(&b, "%-18s  %6d  %6.1f s  %6.1f s  %9.1f s\n", fmt.Sprint(v, " ", blow), len(times), times[len(times)/2], times[len(times)-1], gap)
			}
		}
	}
	return b.String()
}
