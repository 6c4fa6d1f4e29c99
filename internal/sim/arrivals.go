package sim

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/base/yamlfile"
)

// Never is the time of an arrival that does not come.
const Never = time.Duration(math.MaxInt64)

// Arrivals says when tuples come. One of Rate, MeanGap and Trace is set.
type Arrivals struct {
	// Rate is for each second.
	Rate    float64       `yaml:"rate,omitempty"`
	MeanGap time.Duration `yaml:"mean_gap,omitempty"`
	// Variation is the coefficient of variation of the gaps, which have a gamma distribution: 0 is
	// a metronome, 1 is Poisson and the default, and more comes in clumps.
	Variation *float64 `yaml:"variation,omitempty"`
	Burst     *Burst   `yaml:"burst,omitempty"`
	// Trace names a file of recorded times, from the folder of the scenario.
	Trace string `yaml:"trace,omitempty"`

	times []time.Duration
}

// Burst multiplies the rate by Factor for the last Length of each period of Every.
type Burst struct {
	Factor float64       `yaml:"factor"`
	Length time.Duration `yaml:"length"`
	Every  time.Duration `yaml:"every"`
}

// Check checks the arrivals, which are at the given place, and reads their trace.
func (a *Arrivals) Check(c *Checker, at yamlfile.Value, folder string) {
	given := slices.DeleteFunc([]bool{a.Rate != 0, a.MeanGap != 0, a.Trace != ""}, func(set bool) bool { return !set })
	if !c.Require(len(given) == 1, at, "arrivals need exactly one of a rate above 0, a mean_gap and a trace") {
		return
	}
	switch path := a.Trace; {
	case a.Rate != 0:
		Within(c, at, "rate", a.Rate, 1e-5, 1e9)
	case a.MeanGap != 0:
		Within(c, at, "mean_gap", a.MeanGap, 1, MaxTime)
	case a.times != nil: // it has been checked before
	case c.Require(a.Variation == nil && a.Burst == nil, at, "a trace has its own variation and bursts; remove them"):
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		var err error
		a.times, err = readTrace(path)
		c.Require(err == nil, at.Key("trace"), "%w", err)
	}
	Within(c, at, "variation", a.variation(), 0, 10)
	if b := a.Burst; b != nil {
		Within(c, at.Key("burst"), "factor", b.Factor, 1, 1e6)
		_ = Within(c, at.Key("burst"), "every", b.Every, time.Microsecond, MaxTime) &&
			Within(c, at.Key("burst"), "length", b.Length, time.Microsecond, b.Every)
	}
}

func (a *Arrivals) variation() float64 {
	if a.Variation == nil {
		return 1
	}
	return *a.Variation
}

// gap returns the mean nanoseconds between arrivals, outside bursts.
func (a *Arrivals) gap() float64 {
	if a.Rate > 0 {
		return float64(time.Second) / a.Rate
	}
	return float64(a.MeanGap)
}

// Span returns the time of a trace's last arrival at the given load, or 0 if there is no trace.
func (a *Arrivals) Span(load float64) time.Duration {
	if len(a.times) == 0 {
		return 0
	}
	return time.Duration(min(float64(a.times[len(a.times)-1])/load, float64(Never/2)))
}

// Expected returns the mean number of arrivals up to a time, at the given load.
func (a *Arrivals) Expected(until time.Duration, load float64) float64 {
	if a.times != nil {
		return float64(a.before(float64(until) * load))
	}
	return a.Burst.stretch(float64(until)) * load / a.gap()
}

// before counts the times of the trace that are at most t.
func (a *Arrivals) before(t float64) int {
	n, _ := slices.BinarySearch(a.times, time.Duration(min(t, float64(Never/2)))+1)
	return n
}

// stretch returns how long it would take with no bursts for as much to arrive as does in t.
func (b *Burst) stretch(t float64) float64 {
	if b == nil {
		return t
	}
	every, length := float64(b.Every), float64(b.Length)
	return t + (b.Factor-1)*(math.Floor(t/every)*length+max(0, math.Mod(t, every)-(every-length)))
}

// squeeze undoes stretch.
func (b *Burst) squeeze(t float64) float64 {
	if b == nil {
		return t
	}
	calm, period := float64(b.Every-b.Length), b.stretch(float64(b.Every))
	rest := math.Mod(t, period)
	return math.Round((t-rest)/period)*float64(b.Every) + min(rest, calm) + max(0, rest-calm)/b.Factor
}

// Flow is a sequence of arrivals.
type Flow struct {
	// At is the time of the next one, or Never.
	At time.Duration

	*Arrivals
	dice         *rand.Rand
	load         float64
	index, parts int
	clock        float64 // At, stretched
}

// Flow returns one of so many equal parts of arrivals that have been checked. load multiplies their
// rate.
func (a *Arrivals) Flow(dice *rand.Rand, load float64, part, parts int) *Flow {
	f := &Flow{Arrivals: a, dice: dice, load: load, index: part - parts, parts: parts}
	if a.variation() == 0 { // metronomes take turns
		f.clock = float64(f.index+1) * a.gap() / load
	}
	f.Advance()
	return f
}

// Advance moves on to the following arrival.
func (f *Flow) Advance() {
	at := math.Inf(1)
	if f.times == nil {
		f.clock += f.meanGap() * gamma(f.dice, f.variation())
		at = f.Burst.squeeze(f.clock)
	} else if f.index += f.parts; f.index < len(f.times) {
		at = float64(f.times[f.index]) / f.load
	}
	if at < float64(Never/2) {
		f.At = max(f.At, time.Duration(at))
	} else {
		f.At = Never
	}
}

func (f *Flow) meanGap() float64 { return f.gap() * float64(f.parts) / f.load }

// Memory returns after how many arrivals the flow has forgotten where it began.
func (a *Arrivals) Memory() float64 {
	if v := a.variation(); v != 1 {
		return 32 * (1 + v*v)
	}
	return 0
}

// Pass moves on to the first arrival after t, in at most about [Arrivals.Memory] draws.
func (f *Flow) Pass(t time.Duration) {
	if f.At <= t && f.times == nil {
		f.clock = max(f.clock, f.Burst.stretch(float64(t))-f.Memory()*f.meanGap())
	}
	for f.At <= t {
		f.Advance()
	}
}

// gamma draws from the gamma distribution with mean 1, by Marsaglia and Tsang's method.
func gamma(r *rand.Rand, variation float64) float64 {
	switch {
	case variation < 1e-6:
		return 1
	case variation == 1:
		return r.ExpFloat64()
	}
	shape, scale := 1/(variation*variation), variation*variation
	if shape < 1 {
		scale *= math.Pow(r.Float64(), 1/shape)
		shape++
	}
	for d := shape - 1.0/3; ; {
		x := r.NormFloat64()
		v := math.Pow(1+x/math.Sqrt(9*d), 3)
		if v > 0 && math.Log(r.Float64()) < x*x/2+d*(1-v+math.Log(v)) {
			return scale * d * v
		}
	}
}
