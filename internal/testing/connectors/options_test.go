package connectors_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/topology"
)

// numbers is what every built-in must pass on, each once.
var numbers = localrun.Count(0, 40)

// A case's name lists the options that it is about, and then any variant.
var (
	boltOptions = map[string][]topology.BoltOption{
		"none":                 nil,
		"Parallelism":          {topology.Parallelism(2)},
		"WaitsOnIO":            {topology.WaitsOnIO(8)},
		"WaitsOnIO-Shadowed":   {topology.WaitsOnIO(8), topology.Shadowed()},
		"Retry":                {topology.Retry(2, time.Millisecond)},
		"HangAfter-short":      {topology.HangAfter(5 * time.Second)},
		"HangAfter-long":       {topology.HangAfter(time.Hour)},
		"Shadowed":             {topology.Shadowed()},
		"Shadowed-Parallelism": {topology.ShadowedUpTo(4), topology.Parallelism(2)},
		"TickEvery":            {topology.TickEvery(time.Millisecond)},
		"ExpireAfter":          {topology.ExpireAfter(time.Hour)},
		"hints":                {topology.Length(time.Millisecond), topology.Movable(), topology.Memory(1), topology.Requires("ssd")},
	}
	spoutOptions = map[string][]topology.SpoutOption{
		"none":        nil,
		"Parallelism": {topology.Parallelism(2)},
		"Deadline":    {topology.Deadline(time.Hour), topology.Guarantee(0.5)},
		"Live":        {topology.Live(), topology.Deadline(time.Hour), topology.Margin(time.Minute)},
		"AtLeastOnce": {topology.AtLeastOnce()},
		"hints":       {topology.ShowTuples(), topology.Movable(), topology.Memory(1), topology.Requires("ssd")},
	}
)

// builtIn is a row of the matrix. O is the type of its options.
type builtIn[O any] struct {
	// refuses names the cases that Build must refuse. It must be right in all others.
	refuses []string
	// add adds it under a name, and returns a function that reads what it has passed on.
	add func(b *topology.Builder, name string, opts []O) (read func() []int)
	// drive, if set, feeds it and ends the run.
	drive func(run *localrun.Run, reads map[string]func() []int)
}

// check tries each case. Those that are accepted run side by side, in one topology.
func (c builtIn[O]) check(t *testing.T, cases map[string][]O) {
	for _, name := range c.refuses {
		_, err := topology.Build("test", func(b *topology.Builder) { c.add(b, name, cases[name]) })
		require.Error(t, err, name)
		options := strings.ReplaceAll(name, "-", "|")
		assert.Regexp(t, `"`+regexp.QuoteMeta(name)+`": .*; .`, err.Error(), "it names the component and a remedy")
		assert.Regexp(t, `": .*(`+options+`)`, err.Error(), "it names the option")
	}
	reads := map[string]func() []int{}
	run := connectors.Start(t, func(b *topology.Builder) {
		for name, opts := range cases {
			if !slices.Contains(c.refuses, name) {
				reads[name] = c.add(b, name, opts)
			}
		}
	})
	if c.drive != nil {
		c.drive(run, reads)
	}
	require.NoError(t, run.Wait())
	for name, read := range reads {
		assert.ElementsMatch(t, numbers, read(), name)
	}
}

func checkAll[O any](t *testing.T, builtIns map[string]func(*testing.T) builtIn[O], cases map[string][]O) {
	for name, setUp := range builtIns {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			setUp(t).check(t, cases)
		})
	}
}

func TestEveryBuiltInBoltIsRightUnderEveryOptionOrRefusesIt(t *testing.T) {
	t.Parallel()
	checkAll(t, bolts, boltOptions)
}

func TestEveryBuiltInSpoutIsRightUnderEveryOptionOrRefusesIt(t *testing.T) {
	t.Parallel()
	checkAll(t, spouts, spoutOptions)
}
