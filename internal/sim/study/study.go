// Package study runs the scenario in a file: once, for each value of a parameter, or until it has
// found the fewest slots. It words the results, and charts them.
package study

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gale-stream/gale/internal/base/table"
	"github.com/gale-stream/gale/internal/base/yamlfile"
	"github.com/gale-stream/gale/internal/sim/batch"
	"github.com/gale-stream/gale/internal/sim/chart"
	"github.com/gale-stream/gale/internal/sim/stream"
)

// Report is what a study found. It is also its JSON document.
type Report interface {
	Text() string
	Figure() chart.Figure
}

// finding is the report of a single run.
type finding interface {
	Report
	// measures returns the figures by which runs of its kind are compared, always the same ones.
	measures() []measure
}

// Study is a scenario's file, with some of its values replaced.
type Study struct {
	file     *yamlfile.File
	path     string
	settings []Setting
}

// Open reads a scenario's file.
func Open(path string, settings []Setting) (*Study, error) {
	f, err := yamlfile.Read(path)
	return &Study{file: f, path: path, settings: settings}, err
}

type scenario interface {
	Check(f *yamlfile.File, folder string) error
}

// load returns the scenario with further settings, checked.
func (s *Study) load(further ...Setting) (sc scenario, err error) {
	switch kind := s.file.Key("kind"); kind.Text() {
	case "batch":
		sc, err = batch.Decode(s.file)
	case "topology":
		sc, err = stream.Decode(s.file)
	case "":
		err = kind.Errorf("the scenario has no kind; write kind: batch or kind: topology")
	default:
		err = kind.Errorf("the kind of scenario is %.40q; write kind: batch or kind: topology", kind.Text())
	}
	if err != nil {
		return nil, err
	}
	settings := slices.Concat(s.settings, further)
	for _, setting := range settings {
		if err := setting.apply(sc); err != nil {
			return nil, err
		}
	}
	if err = s.check(sc); err != nil && len(settings) > 0 {
		err = fmt.Errorf("with %v: %w", settings, err)
	}
	return sc, err
}

func (s *Study) check(sc scenario) error { return sc.Check(s.file, filepath.Dir(s.path)) }

func (s *Study) run(ctx context.Context, further ...Setting) (finding, error) {
	sc, err := s.load(further...)
	if err != nil {
		return nil, err
	}
	if sc, isBatch := sc.(*batch.Scenario); isBatch {
		r, err := sc.Run(ctx)
		return batchOutcome{r}, err
	}
	r, err := sc.(*stream.Scenario).Run(ctx)
	return streamOutcome{r}, err
}

// Run simulates the scenario once.
func (s *Study) Run(ctx context.Context) (Report, error) { return s.run(ctx) }

// Sweep simulates the scenario with each of some values at a path. It checks them all first.
func (s *Study) Sweep(ctx context.Context, path string, values []string) (Report, error) {
	for _, value := range values {
		if _, err := s.load(Setting{path, value}); err != nil {
			return nil, err
		}
	}
	report := &sweep{Parameter: path}
	for _, value := range values {
		o, err := s.run(ctx, Setting{path, value})
		if err != nil {
			return nil, fmt.Errorf("with %v: %w", Setting{path, value}, err)
		}
		report.Runs = append(report.Runs, sweepRun{value, o})
	}
	return report, nil
}

// Fewest searches for the fewest slots that meet a target. If none do, it says how the most did.
func (s *Study) Fewest(ctx context.Context, target stream.Target) (Report, error) {
	sc, err := s.load()
	if err != nil {
		return nil, err
	}
	topology, ok := sc.(*stream.Scenario)
	if !ok {
		return nil, errors.New("a batch scenario has no slots; sweep concurrent_jobs or containers.count")
	}
	trials, err := topology.Fewest(ctx, target, func(sized *stream.Scenario) error { return s.check(sized) })
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(trials, func(t stream.Trial) bool { return t.Met }); i >= 0 {
		return &search{Result: trials[i].Result, Trials: trials}, nil
	}
	most := streamOutcome{trials[len(trials)-1].Result}
	return nil, fmt.Errorf("no size meets the target; on %s, the most that were tried:\n%s", table.Counted(uint64(most.Slots), "slot"), most.headline())
}
