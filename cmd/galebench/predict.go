package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// captureLoad is the load at which a workload is captured, and predictedLoads those at which it is
// then run, in capacities.
const captureLoad = 0.25

var predictedLoads = []float64{0.5, 0.8, 1.5}

type predict struct {
	gale            string
	capture, length time.Duration
	seed            uint64
}

func (p *predict) command() *cobra.Command {
	c := &cobra.Command{
		Use: "predict", Short: "How well gale simulate predicts real runs", Args: cobra.NoArgs,
		Long: `Runs a chain, the paper's Figure 4 and a priority mix at a quarter of their capacity, and captures
a scenario from each. From those, gale simulate predicts runs at 50%, 80% and 150%. Only then are
these nine runs made.

Arrivals    are Poisson. The simulator is given each run's times as a trace, but draws its own costs
            and priorities. A prediction is the median of five seeds.
Bolts       wait out a random time on their executor, so that slots need no cores of their own.
Throughput  the roots that were finished, for each second after the first eighth of the run.
p99         is of the finished roots that arrived in that time. Those that were shed or expired would
            count as their deadline, which is no test of a prediction.`,
	}
	c.Flags().StringVar(&p.gale, "gale", "", "the gale `command` (default: found beside this one, or built)")
	c.Flags().DurationVar(&p.capture, "capture", 3*time.Second, "capture from a run of this `time`")
	c.Flags().DurationVar(&p.length, "length", 4*time.Second, "feed each predicted run for this `time`")
	c.Flags().Uint64Var(&p.seed, "seed", 1, "draw the arrivals and costs from this `number`")
	return c
}

func (p *predict) check([]string) error {
	const shortest = 200 * time.Millisecond
	return cmp.Or(within("capture", p.capture, shortest, 10*time.Minute), within("length", p.length, shortest, 10*time.Minute))
}

func (p *predict) warmup() time.Duration { return p.length / 8 }

type predictResult struct {
	Cases           int          `json:"cases"`
	WorstThroughput float64      `json:"worst_throughput_error"`
	MedianP99       float64      `json:"median_p99_error"`
	Runs            []prediction `json:"runs"`
}

// prediction is one run, as it was predicted and as it went.
type prediction struct {
	Workload  string      `json:"workload"`
	Load      float64     `json:"load"`
	Predicted performance `json:"predicted"`
	Measured  performance `json:"measured"`

	workload workload
	due      []time.Duration
}

type performance struct {
	Throughput float64 `json:"throughput_per_s"`
	P99        float64 `json:"p99_ms"`
	// UrgentP99 is that of the roots with a priority, if there are any.
	UrgentP99 float64 `json:"urgent_p99_ms,omitempty"`
}

func (p *predict) measure(ctx context.Context, progress io.Writer) (result, error) {
	dir, err := os.MkdirTemp("", "galebench-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if p.gale == "" {
		if p.gale, err = findGale(ctx, dir); err != nil {
			return nil, err
		}
	}
	r := new(predictResult)
	for _, w := range workloads {
		fmt.Fprintf(progress, "capturing and predicting: %s\n", w.name)
		runs, err := p.foresee(ctx, w, dir)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.name, err)
		}
		r.Runs = append(r.Runs, runs...)
	}
	var p99Errors []float64
	for i := range r.Runs {
		c := &r.Runs[i]
		fmt.Fprintf(progress, "running: %s at %.0f%%\n", c.Workload, 100*c.Load)
		feed, _, err := c.workload.play(ctx, c.due, p.seed+1+uint64(i))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Workload, err)
		}
		c.Measured = feed.performance(p.warmup(), p.length)
		r.WorstThroughput = max(r.WorstThroughput, math.Abs(miss(c.Predicted.Throughput, c.Measured.Throughput)))
		p99Errors = append(p99Errors, math.Abs(miss(c.Predicted.P99, c.Measured.P99)))
	}
	r.Cases, r.MedianP99 = len(r.Runs), quantile(p99Errors, 0.5)
	return r, nil
}

// miss returns the error of a prediction, as a share of what was measured.
func miss(predicted, measured float64) float64 {
	if measured == 0 {
		return min(predicted, 1)
	}
	return predicted/measured - 1
}

// foresee captures a workload, and predicts its runs.
func (p *predict) foresee(ctx context.Context, w workload, dir string) (runs []prediction, _ error) {
	_, report, err := w.play(ctx, poisson(captureLoad*w.capacity, p.capture, p.seed), p.seed)
	if err != nil {
		return nil, err
	}
	scenario, err := report.Scenario()
	if err != nil {
		return nil, err
	}
	for _, load := range predictedLoads {
		c := prediction{Workload: w.name, Load: load, workload: w, due: poisson(load*w.capacity, p.length, p.seed)}
		if c.Predicted, err = p.simulate(ctx, dir, scenario, c.due); err != nil {
			return nil, err
		}
		runs = append(runs, c)
	}
	return runs, nil
}

func (p *predict) simulate(ctx context.Context, dir string, scenario []byte, due []time.Duration) (performance, error) {
	var trace []byte
	for _, at := range due {
		trace = fmt.Appendln(trace, at)
	}
	file := filepath.Join(dir, "scenario.yaml")
	if err := cmp.Or(os.WriteFile(file, scenario, 0o600), os.WriteFile(filepath.Join(dir, "trace"), trace, 0o600)); err != nil {
		return performance{}, err
	}
	command := exec.CommandContext(ctx, p.gale, "simulate", file, "--json", "--sweep", "seed=1,2,3,4,5",
		"--set", "components.feed.arrivals={trace: trace}", "--set", "duration="+p.length.String(), "--set", "warmup="+p.warmup().String())
	var complaint strings.Builder
	command.Stderr = &complaint
	out, err := command.Output()
	if err != nil {
		return performance{}, fmt.Errorf("gale simulate: %w: %s", err, &complaint)
	}

	type roots struct {
		Finished struct{ P99 float64 } `json:"finished_latency_ms"`
	}
	var sweep struct {
		Runs []struct {
			Result struct {
				roots
				Throughput float64 `json:"throughput_per_s"`
				Classes    []roots
			}
		}
	}
	if err := json.Unmarshal(out, &sweep); err != nil || len(sweep.Runs) == 0 {
		return performance{}, fmt.Errorf("gale simulate printed no sweep: %.80q", out)
	}
	var throughput, p99, urgent []float64
	for _, run := range sweep.Runs {
		throughput, p99, urgent = append(throughput, run.Result.Throughput), append(p99, run.Result.Finished.P99), append(urgent, 0)
		if classes := run.Result.Classes; len(classes) > 1 { // a capture lists the most urgent first
			urgent[len(urgent)-1] = classes[0].Finished.P99
		}
	}
	return performance{quantile(throughput, 0.5), quantile(p99, 0.5), quantile(urgent, 0.5)}, nil
}

func (r *predictResult) text() string {
	compare := func(predicted, measured float64, format string) []string {
		return []string{fmt.Sprintf(format, predicted), fmt.Sprintf(format, measured), fmt.Sprintf("%+.1f%%", 100*miss(predicted, measured))}
	}
	rows := [][]string{{"Run", "Predicted/s", "Measured/s", "Error", "Predicted p99", "Measured p99", "Error"}}
	for _, c := range r.Runs {
		row := append([]string{fmt.Sprintf("%s at %.0f%%", c.Workload, 100*c.Load)}, compare(c.Predicted.Throughput, c.Measured.Throughput, "%.0f")...)
		rows = append(rows, append(row, compare(c.Predicted.P99, c.Measured.P99, "%.1f ms")...))
		if c.Measured.UrgentP99 > 0 {
			rows = append(rows, append([]string{"  its urgent roots", "", "", ""}, compare(c.Predicted.UrgentP99, c.Measured.UrgentP99, "%.1f ms")...))
		}
	}
	return table(rows...) + fmt.Sprintf("\nThe worst error of throughput is %s, and the median error of p99 is %s.\n",
		percent(r.WorstThroughput), percent(r.MedianP99))
}
