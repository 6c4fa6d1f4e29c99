package call

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMetricsAreBoundedAndFitInJSON(t *testing.T) {
	m := NewMetrics()
	m.Counter("rows").Add(2)
	m.Counter("rows").Add(3)
	for _, value := range []float64{1.5, math.NaN(), math.Inf(1)} {
		m.Gauge("depth").Set(value)
	}
	counters, gauges := m.Read()
	assert.Equal(t, map[string]uint64{"rows": 5}, counters)
	assert.Equal(t, map[string]float64{"depth": 1.5}, gauges)

	assert.Panics(t, func() { m.Counter("two words") })
	for i := range maxMetrics - 2 {
		m.Counter(fmt.Sprint("n", i))
	}
	assert.Panics(t, func() { m.Gauge("more") })
}
