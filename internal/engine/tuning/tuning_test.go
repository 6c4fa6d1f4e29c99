package tuning

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
)

func TestSpareThreadsGoOnlyWhileTheCoresAreSaturated(t *testing.T) {
	g := governor{cores: 2, lean: 2, ample: 4}
	var threads []int
	for _, used := range []time.Duration{0, 140, 180, 140, 120, 140} {
		threads = append(threads, g.threads(used, 100))
	}
	assert.Equal(t, []int{4, 4, 2, 2, 4, 4}, threads)
}

func TestOnlyAPatientTopologyGivesUpItsSpareThreads(t *testing.T) {
	with := func(c spec.Component) *spec.Spec { return &spec.Spec{Components: []spec.Component{{}, c}} }
	assert.True(t, patient(with(spec.Component{})))
	assert.True(t, patient(with(spec.Component{Source: spec.Source{Deadline: time.Second}})))

	assert.False(t, patient(with(spec.Component{Source: spec.Source{Deadline: 100 * time.Millisecond}})))
	assert.False(t, patient(with(spec.Component{Source: spec.Source{Deadline: time.Minute, Live: true}})))
	assert.False(t, patient(with(spec.Component{Mappings: []spec.Mapping{{}}})))
	assert.False(t, patient(&spec.Spec{Timing: deadline.PerTuple}))
}
