package stream

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/spec"
)

// Target is what a run has to reach. A field that is zero asks for nothing.
type Target struct {
	OnTime     float64
	P99        time.Duration
	Throughput float64
}

func (t Target) metBy(r *Result) bool {
	return r.OnTime >= t.OnTime && r.Throughput >= t.Throughput &&
		(t.P99 == 0 || r.Latency.P99 <= float64(t.P99)/float64(time.Millisecond))
}

// Trial is a run at one size.
type Trial struct {
	Met bool `json:"met"`
	*Result
}

// ample is how many times the slots that the work needs a search goes up to.
const ample = 16

// Fewest looks for the fewest slots on which a checked scenario meets a target, and returns its
// trials, the smallest first. It adds slots to one worker up to the scenario's number, and then whole
// workers, and takes it that more never do worse. check is called with each size before it is run.
func (s *Scenario) Fewest(ctx context.Context, target Target, check func(*Scenario) error) ([]Trial, error) {
	var trials []Trial
	sizes := s.sizes()
	missed, met := -1, len(sizes)
	for missed+1 < met {
		i := (missed + met) / 2
		if met == len(sizes) {
			i = min(max(2*missed+1, 0), met-1)
		}
		sized := s.resized(sizes[i])
		if err := check(sized); err != nil {
			return nil, fmt.Errorf("on %d slots: %w", sizes[i], err)
		}
		r, err := sized.Run(ctx)
		if err != nil {
			return nil, fmt.Errorf("on %d slots: %w", sizes[i], err)
		}
		if trials = append(trials, Trial{target.metBy(r), r}); target.metBy(r) {
			met = i
		} else if missed = i; met == len(sizes) && float64(r.Slots) > ample*max(1, sized.work(sized.rates(sized.spec()))) {
			break
		}
	}
	slices.SortFunc(trials, func(a, b Trial) int { return a.Slots - b.Slots })
	return trials, nil
}

// sizes lists the totals of slots that the cluster has room for, in order.
func (s *Scenario) sizes() (sizes []int) {
	workers := spec.MaxWorkers
	if len(s.Supervisors) > 0 || len(s.Failures) > 0 {
		workers = min(workers, len(slices.DeleteFunc(s.supervisors(), func(v Supervisor) bool { return v.Slots < s.Slots })))
	}
	for slots := 1; slots < s.Slots; slots++ {
		sizes = append(sizes, slots)
	}
	for n := range workers {
		sizes = append(sizes, (n+1)*s.Slots)
	}
	return sizes
}

// work returns how many slots the components keep busy at the given rates.
func (s *Scenario) work(rates []float64) (slots float64) {
	for i, rate := range rates {
		_, executor := s.Components[i].seconds()
		slots += rate * executor
	}
	return slots
}

// resized returns the scenario on so many slots. A task uses one at a time, so each bolt whose
// tuples can be shared out gets tasks for twice its part of them, the same number in each worker.
func (s *Scenario) resized(slots int) *Scenario {
	sized := *s
	sized.Workers, sized.Slots, sized.Components = max(slots/s.Slots, 1), min(slots, s.Slots), slices.Clone(s.Components)
	if len(s.Failures) > 0 {
		sized.Supervisors = s.supervisors()
	}
	rates := s.rates(s.spec())
	work := s.work(rates)
	for i := range sized.Components {
		c := &sized.Components[i]
		task, executor := c.seconds()
		undivided := slices.ContainsFunc(c.Inputs, func(in Input) bool { return in.Grouping == spec.Global || in.Grouping == spec.All })
		if c.Kind == spec.Spout || c.Kind.IsGate() || undivided || rates[i]*task == 0 {
			continue
		}
		tasks := math.Ceil(2 * rates[i] * task)
		if c.Waits == 0 {
			tasks = float64(sized.Workers) * math.Ceil(float64(sized.Slots)*min(1, 2*rates[i]*executor/work))
		}
		c.Parallelism = max(c.Parallelism, int(min(tasks, spec.MaxParallelism)))
	}
	return &sized
}
