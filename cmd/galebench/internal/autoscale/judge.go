package autoscale

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/nimbus"
)

// Run is how one topology fared under one load. Only Records, Shed and Lost include the lead-in.
type Run struct {
	Shape  string `json:"shape"`
	Source string `json:"source"`
	// Changes counts the changes of size. Steps has an entry for each jump of the load.
	Changes int    `json:"changes"`
	Steps   []Step `json:"steps,omitempty"`

	SlotSeconds      float64 `json:"slot_seconds"`
	LeastSlotSeconds float64 `json:"least_slot_seconds"`
	// OnTime is the share of the records that had their result within the deadline of their arrival.
	OnTime float64 `json:"on_time"`

	// Shed counts the records that a live source has given up, and reported as shed or expired. Lost counts
	// all others that have no result.
	Records int `json:"records"`
	Shed    int `json:"shed"`
	Lost    int `json:"lost"`
	// Decisions are the latest of nimbus's, each after its second.
	Decisions []string `json:"decisions"`
}

// Step is the answer to one jump of the load.
type Step struct {
	// Changes counts all changes until the next jump.
	Changes int `json:"changes"`
	// Settle is the seconds until the last of those has taken effect, and results come on time again.
	Settle float64 `json:"settle_s"`
}

// size is one at which a topology ran.
type size struct {
	since time.Duration
	slots int
	tasks map[string]int
}

// history is all that was seen of a run.
type history struct {
	job
	started time.Time
	sizes   []size
	results []result
	last    *nimbus.Status
}

func (h *history) judge() (Run, error) {
	shape := h.shape()
	arrivals := shape.arrivals(h.Seed)
	onTime, err := h.check(arrivals)
	if err != nil {
		return Run{}, err
	}
	r := Run{
		Shape: shape.name, Source: string(h.Source), Changes: len(h.changes(leadIn, shape.lasts)), Records: len(arrivals),
		SlotSeconds: h.slotSeconds(shape.lasts), LeastSlotSeconds: shape.leastSlotSeconds(), OnTime: share(onTime, arrivals, leadIn, shape.lasts),
	}
	if h.Source == live {
		r.Shed = min(int(h.last.Outcomes.Shed+h.last.Outcomes.Expired), r.Records-len(h.results))
	}
	r.Lost = max(r.Records-len(h.results)-r.Shed, int(h.last.Outcomes.Lost))
	for i, at := range shape.steps {
		until := slices.Concat(shape.steps, []time.Duration{shape.lasts})[i+1]
		r.Steps = append(r.Steps, h.step(onTime, arrivals, at, until))
	}
	for _, d := range h.last.Autoscaling.Decisions {
		r.Decisions = append(r.Decisions, fmt.Sprintf("%.1f: %s to %d slots: %s", d.At.Sub(h.started).Seconds(), d.Action, d.Workers*d.Slots, d.Reason))
	}
	return r, nil
}

// step judges the answer to a jump of the load. A change can itself make records late, so only the seconds
// after the last change count as settled.
func (h *history) step(onTime []bool, arrivals []time.Duration, at, until time.Duration) Step {
	changes, from := h.changes(at, until), at
	if len(changes) > 0 {
		from = changes[len(changes)-1].since
	}
	return Step{Changes: len(changes), Settle: (onTimeFrom(onTime, arrivals, from, until) - at).Seconds()}
}

// check returns an error for a result that is wrong or repeated. Otherwise it says which records were on time.
func (h *history) check(arrivals []time.Duration) (onTime []bool, err error) {
	onTime = make([]bool, len(arrivals))
	seen, counts := make([]bool, len(arrivals)), map[int]int{}
	for _, r := range h.results {
		switch {
		case r.Record >= len(seen) || seen[r.Record]:
			return nil, fmt.Errorf("record %d has a result too many", r.Record)
		case r.Score != scoreOf(r.Record):
			return nil, fmt.Errorf("record %d has the score %d", r.Record, r.Score)
		case r.Count <= counts[r.key()], r.Count > counts[r.key()]+1 && h.Source != live: // a live root may expire after it has counted
			return nil, fmt.Errorf("key %d has the count %d after %d", r.key(), r.Count, counts[r.key()])
		}
		seen[r.Record], counts[r.key()], onTime[r.Record] = true, r.Count, time.Unix(0, r.Done).Sub(h.started)-arrivals[r.Record] <= deadline
	}
	return onTime, nil
}

// changes returns the sizes that took effect between two times.
func (h *history) changes(from, until time.Duration) []size {
	return slices.DeleteFunc(slices.Clone(h.sizes), func(s size) bool { return s.since < from || s.since >= until })
}

// slotSeconds sums the slots that the topology had from the lead-in until a time.
func (h *history) slotSeconds(end time.Duration) (sum float64) {
	for _, s := range slices.Backward(h.sizes) {
		if from := max(s.since, leadIn); from < end {
			sum, end = sum+float64(s.slots)*(end-from).Seconds(), from
		}
	}
	return sum
}

// share returns the share of the records between two times that were on time.
func share(onTime []bool, arrivals []time.Duration, from, until time.Duration) float64 {
	first, _ := slices.BinarySearch(arrivals, from)
	end, _ := slices.BinarySearch(arrivals, until)
	late := slices.DeleteFunc(slices.Clone(onTime[first:end]), func(met bool) bool { return met })
	return 1 - float64(len(late))/float64(max(end-first, 1))
}

// onTimeFrom returns the first time from which the guarantee's share of each second's records is on time, for
// five seconds in a row. It returns until if there is none.
func onTimeFrom(onTime []bool, arrivals []time.Duration, from, until time.Duration) time.Duration {
	for t := from; t < until; t += time.Second {
		if share(onTime, arrivals, t, t+time.Second) < guarantee {
			from = t + time.Second
		} else if t+time.Second-from >= 5*time.Second {
			return from
		}
	}
	return until
}

// Summary sums up some runs.
type Summary struct {
	WorstSteps  int     `json:"worst_steps"`
	WorstSettle float64 `json:"worst_settle_s"`
	// PlateauChanges counts the changes on all plateaus.
	PlateauChanges   int     `json:"plateau_changes"`
	SlotSeconds      float64 `json:"slot_seconds"`
	LeastSlotSeconds float64 `json:"least_slot_seconds"`
	Shed             int     `json:"shed"`
	Lost             int     `json:"lost"`
	Runs             []Run   `json:"runs"`
}

// Summarise returns the sums of some runs, and their worst step.
func Summarise(runs []Run) Summary {
	s := Summary{Runs: runs}
	for _, r := range runs {
		for _, step := range r.Steps {
			s.WorstSteps, s.WorstSettle = max(s.WorstSteps, step.Changes), max(s.WorstSettle, step.Settle)
		}
		if r.Shape == plateau {
			s.PlateauChanges += r.Changes
		}
		s.SlotSeconds, s.LeastSlotSeconds = s.SlotSeconds+r.SlotSeconds, s.LeastSlotSeconds+r.LeastSlotSeconds
		s.Shed, s.Lost = s.Shed+r.Shed, s.Lost+r.Lost
	}
	return s
}
