package deadline_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/deadline"
)

func observe(m *deadline.Meter, n time.Duration) []deadline.Sample {
	for i := range n {
		m.Observe(deadline.Sample{Elapsed: i})
	}
	return m.Take()
}

func TestMeterKeepsAllOfAFew(t *testing.T) {
	var m deadline.Meter
	assert.Nil(t, m.Take())
	first := observe(&m, 2)
	assert.Nil(t, m.Take())
	m.Observe(deadline.Sample{Elapsed: 7})
	assert.Equal(t, []deadline.Sample{{Elapsed: 0}, {Elapsed: 1}}, first)
}

func TestMeterIsDeterministic(t *testing.T) {
	var a, b deadline.Meter
	assert.Equal(t, observe(&a, 1000), observe(&b, 1000))
}

func TestMeterFavoursNoTimeAndNoPhase(t *testing.T) {
	var m deadline.Meter
	var quarters, phases [4]int
	for range 100 {
		samples := observe(&m, 1024)
		require.Len(t, samples, 32)
		for _, s := range samples {
			quarters[s.Elapsed/256]++
			phases[s.Elapsed%4]++
		}
	}
	for i := range 4 {
		assert.InEpsilon(t, 800, quarters[i], 0.1)
		assert.InEpsilon(t, 800, phases[i], 0.1)
	}
}

func BenchmarkMeter(b *testing.B) {
	var m deadline.Meter
	for b.Loop() {
		m.Observe(deadline.Sample{Elapsed: ms, Level: 1})
	}
}
