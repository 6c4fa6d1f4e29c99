package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/sim/stream"
	"github.com/gale-stream/gale/internal/sim/study"
)

// maxSweep is the most values that a sweep has.
const maxSweep = 100

// simulation holds the flags of gale simulate.
type simulation struct {
	settings     []string
	sweep, chart string
	fewest       bool
	target       stream.Target
	onTime       float64
}

func simulateCommand(*globals) *cobra.Command {
	cmd := &cobra.Command{
		Use: "simulate FILE", Short: "Predict how a topology or a micro-batch job would run; needs no cluster",
		Long: "Predict how a topology or a micro-batch job would run. The same file always gives the same result.\n\n" +
			"'gale capture', or --capture on a local run, writes a scenario from what a topology has measured.",
		Example: `  gale simulate orders.yaml --set load=3 --set components.parse.parallelism=4
  gale simulate orders.yaml --sweep load=1,2,3,4 --chart load.svg
  gale simulate orders.yaml --set load=3 --fewest-slots --on-time 99.9`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return exit.Usagef("give one scenario file")
			}
			return nil
		},
	}
	var s simulation
	flags, asJSON := cmd.Flags(), jsonFlag(cmd)
	flags.SortFlags = false
	flags.StringArrayVar(&s.settings, "set", nil, "replace a value of the file, as `PATH=VALUE`; may be repeated")
	flags.StringVar(&s.sweep, "sweep", "", "run once for each value, as `PATH=A,B,C`")
	flags.BoolVar(&s.fewest, "fewest-slots", false, "search for the fewest slots that meet the target")
	flags.Float64Var(&s.onTime, "on-time", 99, "target: at least this `percent` of the tuples end on time")
	flags.DurationVar(&s.target.P99, "p99", 0, "target: the 99th percentile of latency is at most this `time`")
	flags.Float64Var(&s.target.Throughput, "throughput", 0, "target: at least `N` roots are finished each second")
	flags.StringVar(&s.chart, "chart", "", "also draw a chart in this `file`, which ends in .svg or .html")
	cmd.MarkFlagsMutuallyExclusive("sweep", "fewest-slots")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := s.check(flags.Changed); err != nil {
			return err
		}
		report, err := s.run(cmd.Context(), args[0])
		switch {
		case err != nil && cmd.Context().Err() != nil:
			return errors.New("interrupted")
		case err != nil:
			return err
		case *asJSON:
			err = table.WriteJSON(cmd.OutOrStdout(), report)
		default:
			_, err = io.WriteString(cmd.OutOrStdout(), report.Text())
		}
		return errors.Join(err, s.draw(report, args[0]))
	}
	return cmd
}

func (s *simulation) check(given func(flag string) bool) error {
	switch {
	case !s.fewest && slices.ContainsFunc([]string{"on-time", "p99", "throughput"}, given):
		return exit.Usagef("--on-time, --p99 and --throughput are the target of --fewest-slots; add that")
	case !(s.onTime >= 0 && s.onTime <= 100):
		return exit.Usagef("--on-time is %v; give a percentage from 0 to 100", s.onTime)
	case s.target.P99 < 0 || !(s.target.Throughput >= 0):
		return exit.Usagef("--p99 and --throughput cannot be negative")
	case given("chart") && s.format() != ".svg" && s.format() != ".html":
		return exit.Usagef("--chart is %.80q; give a file that ends in .svg or .html", s.chart)
	case given("sweep") && !strings.Contains(s.sweep, "="):
		return exit.Usagef("--sweep is %.80q; write PATH=A,B,C, such as load=1,2,3", s.sweep)
	case len(splitValues(s.sweep)) > maxSweep:
		return exit.Usagef("--sweep may have at most %d values", maxSweep)
	}
	return nil
}

func (s *simulation) format() string { return strings.ToLower(filepath.Ext(s.chart)) }

func (s *simulation) run(ctx context.Context, file string) (study.Report, error) {
	var settings []study.Setting
	for _, text := range s.settings {
		path, value, ok := strings.Cut(text, "=")
		if !ok {
			return nil, exit.Usagef("--set is %.80q; write PATH=VALUE, such as load=3", text)
		}
		settings = append(settings, study.Setting{Path: path, Value: value})
	}
	scenario, err := study.Open(file, settings)
	if err != nil {
		return nil, err
	}
	if path, values, sweeps := strings.Cut(s.sweep, "="); sweeps {
		return scenario.Sweep(ctx, path, splitValues(values))
	}
	if s.fewest {
		s.target.OnTime = s.onTime / 100
		return scenario.Fewest(ctx, s.target)
	}
	return scenario.Run(ctx)
}

// splitValues cuts a list of YAML values at the commas that are outside their brackets.
func splitValues(list string) (values []string) {
	start, depth := 0, 0
	for i, r := range list {
		switch {
		case r == '{' || r == '[':
			depth++
		case r == '}' || r == ']':
			depth--
		case r == ',' && depth <= 0:
			values, start = append(values, strings.TrimSpace(list[start:i])), i+1
		}
	}
	return append(values, strings.TrimSpace(list[start:]))
}

func (s *simulation) draw(report study.Report, file string) (err error) {
	if s.chart == "" {
		return nil
	}
	var out bytes.Buffer
	figure := report.Figure()
	figure.Title = table.Safe(strings.Join(append([]string{filepath.Base(file)}, s.settings...), ", "))
	if s.format() == ".svg" {
		err = figure.SVG(&out)
	} else {
		err = figure.HTML(&out, report.Text())
	}
	if err != nil {
		return err
	}
	return os.WriteFile(s.chart, out.Bytes(), 0o666)
}
