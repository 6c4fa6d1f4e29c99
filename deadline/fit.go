package deadline

import (
	"slices"
	"time"
)

// Fit predicts a call's length from the size of its input: most calls take at most Base + PerUnit * size. The
// zero Fit says that length does not depend on size.
type Fit struct {
	Base time.Duration
	// PerUnit is in nanoseconds for each unit of size.
	PerUnit float64
}

func (f Fit) length(size float64) time.Duration {
	return duration(float64(f.Base) + f.PerUnit*size)
}

// minRise is how much longer large inputs must take than small ones for size to matter.
const minRise = 1.25

// fit draws a line through two points: the median of the samples below the mean size, and the median of those
// above. Unlike least squares, that is not moved by a stall. It then scales the line to the high quantile.
func fit(samples []Sample) Fit {
	var sized, small, large []Sample
	var total float64
	for _, s := range samples {
		if s.Size > 0 {
			sized = append(sized, s)
			total += s.Size
		}
	}
	for _, s := range sized {
		if s.Size > total/float64(len(sized)) {
			large = append(large, s)
		} else {
			small = append(small, s)
		}
	}
	if min(len(small), len(large)) < enough {
		return Fit{}
	}
	x0, y0 := medians(small)
	x1, y1 := medians(large)
	if y1 < minRise*y0 {
		return Fit{}
	}
	slope := min((y1-y0)/(x1-x0), y1/x1) // no steeper than through the origin
	base := max(0, y1-slope*x1)

	ratios := make([]float64, len(sized))
	for i, s := range sized {
		ratios[i] = float64(s.Elapsed) / max(1, base+slope*s.Size)
	}
	scale := high(ratios)
	return Fit{Base: duration(base * scale), PerUnit: slope * scale}
}

func medians(samples []Sample) (size, elapsed float64) {
	xs, ys := make([]float64, len(samples)), make([]float64, len(samples))
	for i, s := range samples {
		xs[i], ys[i] = s.Size, float64(s.Elapsed)
	}
	slices.Sort(xs)
	slices.Sort(ys)
	return xs[len(xs)/2], ys[len(ys)/2]
}
