package deadline

import (
	"math/bits"
	"time"
)

// Sample describes one call, or the mean of several quick calls in a row.
type Sample struct {
	// Elapsed is how long the call took.
	Elapsed time.Duration
	// Level is the fraction of its work that the call did, from 0 to 1.
	Level float64
	// Size is the size of the call's input, or 0 if the bolt gave none.
	Size float64
	// Elastic says that the bolt looks at its budget, and so may have stopped early. Its length is
	// then taken to be Elapsed / Level.
	Elastic bool
	// Budget is the budget that an elastic call was given, or 0 if unknown. It reveals a bolt that runs for as
	// long as it may and always reports level 1. Such a bolt keeps its hint as its length.
	Budget time.Duration
	// Silent is set if the call emitted no tuple, so that its root did not need the later bolts.
	Silent bool
}

// filledBudget reports whether the call ended with its budget, and yet claims to be whole.
func (s *Sample) filledBudget() bool {
	return s.Level == 1 && s.Budget > 0 && s.Elapsed >= s.Budget && s.Elapsed-s.Budget <= s.Budget/4
}

// needed returns the time that the call would have taken to reach level 1.
func (s *Sample) needed() time.Duration { return duration(float64(s.Elapsed) / max(s.Level, minLevel)) }

const maxSamples = 32

// Meter keeps a small, uniform selection of the samples that it is given. The selection is deterministic. The
// zero Meter is ready to use.
type Meter struct {
	kept []Sample
	seen uint64
	dice uint64
}

// Observe offers the meter a sample, which it may keep.
func (m *Meter) Observe(s Sample) {
	m.seen++
	if len(m.kept) < maxSamples {
		m.kept = append(m.kept, s)
		return
	}
	// Reservoir sampling, with Knuth's linear congruential generator. Keeping every nth sample
	// instead would fall into step with periodic input.
	m.dice = m.dice*6364136223846793005 + 1442695040888963407
	if i, _ := bits.Mul64(m.dice, m.seen); i < maxSamples {
		m.kept[i] = s
	}
}

// Take returns at most 32 of the samples offered since the last Take, or nil if there were none. The caller owns
// the slice.
func (m *Meter) Take() []Sample {
	kept := m.kept
	m.kept, m.seen = nil, 0
	return kept
}
