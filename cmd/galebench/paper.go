package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/topology"
)

// paperTop is how many cells are ranked.
const paperTop = 100

type paper struct {
	mobile   string
	rounds   int
	block    int
	rate     float64
	deadline time.Duration
	files    []string
}

func (p *paper) command() *cobra.Command {
	c := &cobra.Command{
		Use: "paper --mobile PATH FILE...", Short: "The paper's experiment: mobile under both budget rules, and a sequential program",
		Long: `Times "mobile --block N --top 100" at a 95% guarantee under static and under forking budgets, beside
a plain sequential program. Its bolts stop at their budgets, so the rules differ in time, in level
and in misses. The three run in turn, and each round starts with the next of them. An answer at
level 1 must match that of the sequential program, and no other may exceed it anywhere.

Mobile is timed as a whole process. The sequential program runs inside this one, and reads only
clean, uncompressed files in the Kaggle form or the original form. A miss is a block that was not
finished on time.`,
		Example: "  go build -o mobile ./examples/mobile\n  galebench paper --mobile ./mobile week.csv",
	}
	c.Flags().StringVar(&p.mobile, "mobile", "", "run the binary of examples/mobile at this `path`")
	c.Flags().IntVar(&p.rounds, "rounds", 5, "run each program `N` times")
	c.Flags().DurationVar(&p.deadline, "deadline", 10*time.Millisecond, "give each block this `time`")
	c.Flags().IntVar(&p.block, "block", 5000, "put `N` rows in a block")
	c.Flags().Float64Var(&p.rate, "rate", 0, "feed mobile this many `rows` a second, as a live source (default: as fast as admitted)")
	return c
}

func (p *paper) check(files []string) error {
	switch p.files = files; {
	case p.mobile == "":
		return errors.New("--mobile is missing; build the binary with 'go build ./examples/mobile', and give its path")
	case !(p.rate >= 0):
		return fmt.Errorf("--rate is %v; give a number of rows a second, or 0", p.rate)
	case len(files) == 0:
		return errors.New("name at least one file of mobile activity")
	}
	return cmp.Or(within("rounds", p.rounds, 1, 1000), within("block", p.block, 1, 10_000), within("deadline", p.deadline, time.Microsecond, time.Hour))
}

type paperResult struct {
	Rows       uint64     `json:"rows"`
	Sequential contestant `json:"sequential"`
	Static     contestant `json:"static"`
	Forking    contestant `json:"forking"`
	// Gain is the fraction by which the median time under forking budgets is less than under static.
	Gain float64 `json:"gain"`
}

// contestant holds the figures of one program over all rounds.
type contestant struct {
	Median  float64   `json:"median_s"`
	Seconds []float64 `json:"runs_s"`
	// MissShare is a fraction of the blocks. The sequential program has no deadline to miss.
	MissShare *float64 `json:"miss_share,omitempty"`
	// Levels and Latencies, the median of a run's blocks, are by run. Withheld counts runs.
	Levels    []float64 `json:"levels,omitempty"`
	Latencies []float64 `json:"p50_ms,omitempty"`
	Withheld  int       `json:"withheld"`
	ledger    outcome.Ledger
}

func (c *contestant) record(took time.Duration, outcomes outcome.Ledger) {
	c.Seconds = append(c.Seconds, took.Seconds())
	c.Median = quantile(c.Seconds, 0.5)
	if c.ledger = c.ledger.Plus(outcomes); c.ledger.Emitted > 0 {
		c.MissShare = new(1 - float64(c.ledger.Complete+c.ledger.Partial)/float64(c.ledger.Emitted))
	}
}

func (p *paper) measure(ctx context.Context, progress io.Writer) (result, error) {
	if _, err := exec.LookPath(p.mobile); err != nil {
		return nil, fmt.Errorf("--mobile: %w", err)
	}
	// This run is not timed, so that all the others find the files in the system's cache.
	fmt.Fprintln(progress, "working out the answer")
	want, err := sequential(ctx, p.files, paperTop)
	if err != nil {
		return nil, err
	}

	r := &paperResult{Rows: want.rows}
	turns := []func() error{
		func() error {
			began := time.Now()
			_, err := sequential(ctx, p.files, paperTop)
			r.Sequential.record(time.Since(began), outcome.Ledger{})
			return err
		},
		func() error { return p.runMobile(ctx, topology.Static, want, &r.Static) },
		func() error { return p.runMobile(ctx, topology.Forking, want, &r.Forking) },
	}
	for round := range p.rounds {
		fmt.Fprintf(progress, "round %d of %d\n", round+1, p.rounds)
		for i := range turns {
			if err := turns[(round+i)%len(turns)](); err != nil {
				return nil, err
			}
		}
	}
	r.Gain = 1 - r.Forking.Median/r.Static.Median
	return r, nil
}

func (p *paper) runMobile(ctx context.Context, rule topology.BudgetRule, want *reference, into *contestant) error {
	args := []string{
		"--json", "--top", strconv.Itoa(paperTop), "--budgets", string(rule), "--deadline", p.deadline.String(),
		"--block", strconv.Itoa(p.block), "--rate", fmt.Sprint(p.rate), "--guarantee", fmt.Sprint(100 * paperGuarantee),
	}
	for _, file := range p.files {
		path, err := filepath.Abs(file) // so that none is taken for a flag or a command
		if err != nil {
			return err
		}
		args = append(args, path)
	}
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, p.mobile, args...)
	// An interrupt lets it remove its temporary folder.
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.Stderr, command.WaitDelay = &stderr, 5*time.Second

	began := time.Now()
	output, err := command.Output()
	took := time.Since(began)
	var got mobileAnswer
	switch malformed := json.Unmarshal(output, &got); {
	case err != nil && (malformed != nil || !got.withheld()):
		return fmt.Errorf("mobile under %s budgets: %w: %.1000q", rule, err, bytes.TrimSpace(stderr.Bytes()))
	case malformed != nil:
		return fmt.Errorf("%q did not print the JSON of mobile: %w", p.mobile, malformed)
	}
	if err := got.check(want); err != nil {
		return fmt.Errorf("mobile under %s budgets differs from the sequential program: %w", rule, err)
	}
	into.record(took, got.Outcomes)
	into.Levels, into.Latencies = append(into.Levels, got.Level), append(into.Latencies, got.Latency.P50)
	if got.withheld() {
		into.Withheld++
	}
	return nil
}

func (r *paperResult) text() string {
	row := func(name string, c contestant) []string {
		seconds := func(s float64) string { return fmt.Sprintf("%.2f s", s) }
		cells := []string{name, seconds(c.Median), seconds(slices.Min(c.Seconds)), seconds(slices.Max(c.Seconds)), whole(float64(r.Rows) / c.Median)}
		if c.MissShare == nil {
			return append(cells, "-", "-", "-", "-")
		}
		return append(cells, fmt.Sprintf("%.2f ms", quantile(c.Latencies, 0.5)), percent(*c.MissShare), percent(quantile(c.Levels, 0.5)), whole(c.Withheld))
	}
	caveat := ""
	if s, f := r.Static.Seconds, r.Forking.Seconds; len(s) == 1 || (slices.Min(s) <= slices.Max(f) && slices.Min(f) <= slices.Max(s)) {
		caveat = ",\nbut these runs do not tell that from noise"
	}
	return table(
		[]string{"Program", "Median", "Fastest", "Slowest", "Rows a second", "Block p50", "Missed", "Level", "Withheld"},
		row("sequential", r.Sequential),
		row("mobile, static", r.Static),
		row("mobile, forking", r.Forking),
	) + fmt.Sprintf("\nNo answer was wrong for its level, over %s rows. In time, forking budgets gained %s on static ones%s.\n", whole(r.Rows), percent(r.Gain), caveat)
}
