package sim

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/base/yamlfile"
)

// MaxTime is the longest time that a scenario may give.
const MaxTime = 24 * time.Hour

// Times is a distribution of durations. The zero Times is always 0.
type Times struct {
	Mean  time.Duration `yaml:"mean,omitempty"`
	SD    time.Duration `yaml:"sd,omitempty"`
	Shape Shape         `yaml:"shape,omitempty"`
	// Percentiles has keys from p0 to p100, and takes the place of SD and Shape. Between them the
	// distribution is even. If Mean is set too, they are scaled to meet it.
	Percentiles map[string]time.Duration `yaml:"percentiles,omitempty"`
}

// Shape is a family of distributions. The empty Shape means Normal.
type Shape string

// The shapes. Normal is cut off at zero: a draw below it counts as zero.
const (
	Normal      Shape = "normal"
	Exponential Shape = "exponential"
	LogNormal   Shape = "lognormal"
)

// Check checks the times, which are at the given place.
func (t *Times) Check(c *Checker, at yamlfile.Value) {
	Within(c, at, "mean", t.Mean, 0, MaxTime)
	Within(c, at, "sd", t.SD, 0, MaxTime)
	c.Require(slices.Contains([]Shape{"", Normal, Exponential, LogNormal}, t.Shape), at.Key("shape"),
		"the shape %.40q is unknown; choose normal, exponential or lognormal", t.Shape)
	c.Require(t.Shape != Exponential || t.SD == 0, at.Key("sd"), "an exponential time has only a mean; remove sd")
	if len(t.Percentiles) == 0 {
		c.Require(t.Mean > 0 || t.SD == 0, at.Key("sd"), "there is an sd, but no mean")
		c.Require(t.Mean > 0 || t.Shape == "" || at.Key("mean").Present(), at.Key("shape"), "there is a shape, but no mean")
		return
	}
	c.Require(t.SD == 0 && t.Shape == "", at, "percentiles take the place of sd and shape; give one or the other")
	at = at.Key("percentiles")
	if !c.Require(len(t.Percentiles) <= maxPercentiles, at, "there are more than %d percentiles", maxPercentiles) {
		return
	}
	var before point
	for _, p := range t.points() {
		if c.Require(p.share >= 0 && p.share <= 1, at.Key(p.key), "%.40q is not a percentile; write p0 to p100, such as p99.9", p.key) &&
			Within(c, at, p.key, time.Duration(p.time), 0, MaxTime) {
			c.Require(before.key == "" || p.share > before.share, at.Key(p.key), "%s is the same percentile as %s", p.key, before.key)
			c.Require(p.time >= before.time, at.Key(p.key), "%s is below %s", p.key, before.key)
			before = p
		}
	}
}

const maxPercentiles = 1001

type point struct {
	key         string
	share, time float64
}

// points returns the percentiles in order. One that cannot be read has a negative share.
func (t *Times) points() (points []point) {
	for _, key := range slices.Sorted(maps.Keys(t.Percentiles)) {
		number, marked := strings.CutPrefix(key, "p")
		percent, err := strconv.ParseFloat(number, 64)
		if err != nil || (!marked && percent > 0 && percent < 1) { // a bare 0.99 is likelier to mean p99 than p0.99
			percent = -1
		}
		points = append(points, point{key, percent / 100, float64(t.Percentiles[key])})
	}
	slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.share, b.share) })
	return points
}

// Sampler draws from some [Times].
type Sampler struct {
	// Mean is that of the draws, but for what a normal distribution gains by being cut off.
	Mean time.Duration
	draw func(*rand.Rand) float64
}

// Sampler returns a sampler of times that have been checked.
func (t *Times) Sampler() Sampler {
	s, mean, sd := Sampler{Mean: t.Mean}, float64(t.Mean), float64(t.SD)
	switch {
	case len(t.Percentiles) > 0:
		return t.measured()
	case t.Shape == Exponential:
		s.draw = func(r *rand.Rand) float64 { return mean * r.ExpFloat64() }
	case sd == 0:
	case t.Shape == LogNormal:
		sigma := math.Sqrt(math.Log1p(sd * sd / (mean * mean)))
		s.draw = func(r *rand.Rand) float64 { return mean * math.Exp(sigma*r.NormFloat64()-sigma*sigma/2) }
	default:
		s.draw = func(r *rand.Rand) float64 { return max(0, mean+sd*r.NormFloat64()) }
	}
	return s
}

func (t *Times) measured() Sampler {
	points := t.points()
	points = slices.Concat([]point{{time: points[0].time}}, points, []point{{share: 1, time: points[len(points)-1].time}})
	var own float64
	for i, p := range points[1:] {
		own += (p.share - points[i].share) * (p.time + points[i].time) / 2
	}
	if own == 0 {
		return Sampler{Mean: t.Mean}
	}
	mean := cmp.Or(float64(t.Mean), own)
	return Sampler{Mean: time.Duration(mean), draw: func(r *rand.Rand) float64 {
		share, i := r.Float64(), 1
		for points[i].share <= share {
			i++
		}
		low, high := &points[i-1], &points[i]
		return mean / own * (low.time + (high.time-low.time)*(share-low.share)/(high.share-low.share))
	}}
}

// Draw returns a random time, of at most a hundred times [MaxTime].
func (s *Sampler) Draw(r *rand.Rand) time.Duration {
	if s.draw == nil {
		return s.Mean
	}
	return time.Duration(min(s.draw(r), float64(100*MaxTime)))
}

// Dice returns one of the independent random sources of a seed. Each use has its own, so that the
// runs of a sweep see the same arrivals.
func Dice(seed, use uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, rand.NewPCG(use, seed).Uint64()))
}
