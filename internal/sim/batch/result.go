package batch

import "time"

// maxPoints is the most points that a timeline has.
const maxPoints = 200

// Result is what a run came to. Scripts rely on its JSON. Times are in seconds.
type Result struct {
	// Stable is set if the jobs could keep up, so that the scheduling delay does not grow for ever.
	Stable bool `json:"stable"`
	// Utilisation is the work that was made, as a share of what could be done in that time.
	Utilisation float64 `json:"utilisation"`
	Batches     int     `json:"batches"`
	EmptyShare  float64 `json:"empty_share"`
	// A batch's scheduling delay lasts until its first job starts, and its processing from then until
	// its last has finished.
	MeanProcessing float64 `json:"mean_processing_s"`
	MeanDelay      float64 `json:"mean_scheduling_delay_s"`
	MaxDelay       float64 `json:"max_scheduling_delay_s"`
	// DelayGrowth is the slope of the delay, by least squares.
	DelayGrowth float64 `json:"delay_growth_s_per_batch"`
	Granted     int     `json:"containers_granted"`
	Refused     int     `json:"containers_refused"`
	Events      uint64  `json:"events"`
	Timeline    []Point `json:"timeline"`
}

// Point holds the means of a run of batches. In a short simulation, that is a single one.
type Point struct {
	// Batch is the number of the first, from 1.
	Batch      int     `json:"batch"`
	Delay      float64 `json:"scheduling_delay_s"`
	Processing float64 `json:"processing_s"`
}

// tally sums up the batches that have finished.
type tally struct {
	batches, perPoint int
	events            uint64
	work, empty       float64
	// moment sums the delays, each times its batch's distance from the middle one.
	moment, maxDelay float64
	sums             []Point
}

func newTally(batches int) tally {
	perPoint := (batches + maxPoints - 1) / maxPoints
	return tally{batches: batches, perPoint: perPoint, sums: make([]Point, (batches+perPoint-1)/perPoint)}
}

func (t *tally) count(b *batch, finished time.Duration) {
	delay, sum := (b.began - b.made).Seconds(), &t.sums[b.number/t.perPoint]
	sum.Delay += delay
	sum.Processing += (finished - b.began).Seconds()
	t.moment += delay * (float64(b.number) - float64(t.batches-1)/2)
	t.maxDelay = max(t.maxDelay, delay)
	if b.empty {
		t.empty++
	}
}

func (t *tally) result(s *Scenario) *Result {
	n := float64(t.batches)
	r := &Result{
		Utilisation: t.work / (n * s.Interval.Seconds() * float64(s.lanes())), Batches: t.batches, EmptyShare: t.empty / n,
		MaxDelay: t.maxDelay, Granted: s.granted(), Refused: s.Containers.Count - s.granted(), Events: t.events,
	}
	// Fixed costs that just fill the interval keep up, whichever way their sum was rounded.
	r.Stable = r.Utilisation < 1 || (t.maxDelay == 0 && r.Utilisation < 1+1e-6)
	if n > 1 {
		r.DelayGrowth = t.moment / (n * (n*n - 1) / 12)
	}
	for i, sum := range t.sums {
		r.MeanDelay += sum.Delay / n
		r.MeanProcessing += sum.Processing / n
		size := float64(min(t.perPoint, t.batches-i*t.perPoint))
		r.Timeline = append(r.Timeline, Point{Batch: i*t.perPoint + 1, Delay: sum.Delay / size, Processing: sum.Processing / size})
	}
	return r
}
