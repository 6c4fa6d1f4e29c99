package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale"

	"github.com/gale-stream/gale/connector"
)

// placement compares where Gale puts a topology that it knows nothing of with the best that can be done.
type placement struct {
	window, drift time.Duration
}

func (p *placement) command() *cobra.Command {
	cmd := &cobra.Command{
		Use: "placement", Short: "Throughput of Gale's own placement on four emulated classes, against the optimum, round-robin and worst",
		Args: cobra.NoArgs,
	}
	cmd.Flags().DurationVar(&p.window, "window", 4*time.Second, "count roots for this long under each placement")
	cmd.Flags().DurationVar(&p.drift, "drift", 30*time.Second, "then make one class three times slower, and count Gale's moves for this long; 0 skips that")
	return cmd
}

func (p *placement) check([]string) error {
	return errors.Join(within("window", p.window, 100*time.Millisecond, time.Hour), within("drift", p.drift, 0, time.Hour))
}

type placementResult struct {
	Gale       float64 `json:"gale_per_s"`
	Optimum    float64 `json:"optimum_per_s"`
	RoundRobin float64 `json:"round_robin_per_s"`
	Worst      float64 `json:"worst_per_s"`
	// Moves and Learning are what it took Gale to settle.
	Moves    int            `json:"moves"`
	Learning float64        `json:"learning_s"`
	Drift    *driftedResult `json:"drift,omitempty"`
	Note     string         `json:"note"`
}

// driftedResult is what followed when a class became slower.
type driftedResult struct {
	Moves int `json:"moves"`
	// LastMove is how long after the change the latest began, and PerSecond the throughput at the end.
	LastMove  float64 `json:"last_move_s"`
	PerSecond float64 `json:"per_s"`
}

func (p *placement) measure(ctx context.Context, progress io.Writer) (result, error) {
	r := &placementResult{Note: "The rates are invented, and the gain depends on them."}
	fmt.Fprintln(progress, "Gale, knowing nothing")
	if err := newFarm(nil).run(ctx, func(ctx context.Context, f *farm) { p.watch(ctx, f, r) }); err != nil {
		return nil, err
	}
	best, worst := extremes()
	for _, fixed := range []struct {
		name      string
		layout    layout
		perSecond *float64
	}{{"optimal", best, &r.Optimum}, {"round-robin", roundRobin(), &r.RoundRobin}, {"worst", worst, &r.Worst}} {
		fmt.Fprintf(progress, "pinned to the %s placement\n", fixed.name)
		err := newFarm(fixed.layout.pins()).run(ctx, func(ctx context.Context, f *farm) { *fixed.perSecond = f.throughput(ctx, p.window) },
			gale.Placement(gale.RoundRobin))
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// watch lets Gale explore and settle, and then measures it.
func (p *placement) watch(ctx context.Context, f *farm, r *placementResult) {
	const patience = 2 * time.Minute
	start := time.Now()
	for ctx.Err() == nil && time.Since(start) < patience && (f.moves.Load() == 0 || !f.settled.Load()) {
		connector.Sleep(ctx, 20*time.Millisecond)
	}
	r.Moves, r.Learning = int(f.moves.Load()), time.Since(start).Seconds()
	if r.Gale = f.throughput(ctx, p.window); p.drift == 0 {
		return
	}
	r.Drift = new(driftedResult)
	before, start := int(f.moves.Load()), time.Now()
	f.drifted.Store(true)
	for ; ctx.Err() == nil && time.Since(start) < p.drift; connector.Sleep(ctx, 20*time.Millisecond) {
		if moves := int(f.moves.Load()) - before; moves > r.Drift.Moves {
			r.Drift.Moves, r.Drift.LastMove = moves, time.Since(start).Seconds()
		}
	}
	r.Drift.PerSecond = f.throughput(ctx, p.window)
	r.Drift.Moves = int(f.moves.Load()) - before
}

func (r *placementResult) text() string {
	row := func(name string, perSecond float64) []string {
		return []string{name, whole(perSecond), percent(perSecond / r.Optimum)}
	}
	text := table([]string{"Placement", "Roots/s", "Of optimum"},
		row("Gale", r.Gale), row("optimum", r.Optimum), row("round-robin", r.RoundRobin), row("worst", r.Worst),
	) + fmt.Sprintf("\nGale settled after %.1f s. Moves: %d.\n", r.Learning, r.Moves)
	if d := r.Drift; d != nil {
		text += fmt.Sprintf("With %s %d times slower it ended at %s roots/s. Moves: %d, the last after %.1f s.\n",
			farmClasses[driftingClass], driftFactor, whole(d.PerSecond), d.Moves, d.LastMove)
	}
	return text + r.Note + "\n"
}
