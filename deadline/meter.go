package deadline

import (
	"math/bits"
	"time"
)

// Sample describes one call, or the mean of a run of quick ones.
type Sample struct {
	Elapsed time.Duration
	// Level is what the call achieved.
	Level float64
	// Size is that of the call's input, or 0 if the bolt gave none.
	Size float64
	// Elastic says that the bolt looks at its budget, and so may have stopped early. Its length is
	// then taken to be Elapsed / Level.
	Elastic bool
	// Budget is what an elastic call was given, or 0 if unknown. It exposes a bolt that runs for
	// as long as it may and always reports level 1. Such a bolt keeps its hint.
	Budget time.Duration
	// Silent says that the call sent no tuple on, so that its root did not need the later bolts.
	Silent bool
}

// filledBudget reports whether the call ended with its budget, and yet claims to be whole.
func (s *Sample) filledBudget() bool {
	return s.Level == 1 && s.Budget > 0 && s.Elapsed >= s.Budget && s.Elapsed-s.Budget <= s.Budget/4
}

const maxSamples = 32

// Meter keeps a small, even selection of the samples that it is shown. The same samples give the
// same selection. The zero Meter is ready to use.
type Meter struct {
	kept []Sample
	seen uint64
	dice uint64
}

// Observe shows the meter a sample.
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

// Take returns at most 32 of the samples shown since the last Take, or nil if there were none. The
// caller owns them.
func (m *Meter) Take() []Sample {
	kept := m.kept
	m.kept, m.seen = nil, 0
	return kept
}
