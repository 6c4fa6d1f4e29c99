package spec_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/spec"
)

func TestAMarginGoesByTheRootsOwnTime(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		source       spec.Source
		within, want time.Duration
	}{
		"none":                    {spec.Source{Deadline: 50 * ms}, 20 * ms, 0},
		"the spout's deadline":    {spec.Source{Deadline: 50 * ms, Margin: 35 * ms}, 50 * ms, 35 * ms},
		"a longer one":            {spec.Source{Deadline: 50 * ms, Margin: 10 * ms}, time.Hour, 10 * ms},
		"a shorter one":           {spec.Source{Deadline: 50 * ms, Margin: 10 * ms}, 30 * ms, 10 * ms},
		"shorter than the margin": {spec.Source{Deadline: 50 * ms, Margin: 10 * ms}, 8 * ms, 4 * ms},
		"a wide margin scales":    {spec.Source{Deadline: 50 * ms, Margin: 40 * ms}, 10 * ms, 8 * ms},
		"no deadline at all":      {spec.Source{Margin: 10 * ms}, 0, 0},
		"only its own deadline":   {spec.Source{Margin: 10 * ms}, 30 * ms, 10 * ms},
		"a port":                  {spec.Source{Port: true}, 20 * ms, 2 * ms},
		"a patient request":       {spec.Source{Port: true}, time.Second, 4 * ms},
		"a port with a margin":    {spec.Source{Port: true, Margin: 10 * ms}, time.Second, 10 * ms},
	} {
		assert.Equal(t, c.want, c.source.MarginOf(c.within), name)
	}
}
