package tuning

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
)

// atDefaults gives a test the runtime as a program finds it when nothing is set.
func atDefaults(t *testing.T) {
	t.Helper()
	t.Setenv("GOMAXPROCS", "")
	t.Setenv("GOGC", "")
	procs, percent, limit := runtime.GOMAXPROCS(0), debug.SetGCPercent(defaultPercent), debug.SetMemoryLimit(math.MaxInt64)
	runtime.SetDefaultGOMAXPROCS()
	t.Cleanup(func() {
		runtime.GOMAXPROCS(procs)
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	})
}

// settings returns GOMAXPROCS and GOGC.
func settings() [2]int { return [2]int{runtime.GOMAXPROCS(0), int(read("/gc/gogc:percent"))} }

// prompt is a topology that keeps its spare threads under any load.
var prompt = &spec.Spec{Timing: deadline.PerTuple}

func TestTheLastRunToEndPutsTheRuntimeBack(t *testing.T) {
	atDefaults(t)
	before, cores := settings(), Cores()
	first, second := Apply(prompt, 1, cores), Apply(prompt, 1, 3)
	assert.Equal(t, cores+3+spareThreads, settings()[0])
	assert.Equal(t, cores, Cores())

	first()
	first()
	assert.Greater(t, settings()[1], defaultPercent)
	second()
	assert.Equal(t, before, settings())
}

func TestTheProgramsOwnSettingsStand(t *testing.T) {
	for name, set := range map[string]func(*testing.T){
		"calls":     func(*testing.T) { runtime.GOMAXPROCS(runtime.NumCPU() + 1); debug.SetGCPercent(50) },
		"variables": func(t *testing.T) { t.Setenv("GOMAXPROCS", "2"); t.Setenv("GOGC", "100") },
		"limit":     func(t *testing.T) { t.Setenv("GOMAXPROCS", "2"); debug.SetMemoryLimit(1 << 40) },
	} {
		t.Run(name, func(t *testing.T) {
			atDefaults(t)
			set(t)
			own := settings()
			undo := Apply(prompt, 1, 64)
			assert.Equal(t, own, settings())
			undo()
			assert.Equal(t, own, settings())
		})
	}
}

func TestSettingsMadeDuringARunOutlastIt(t *testing.T) {
	atDefaults(t)
	undo := Apply(prompt, 1, 4)
	process.Lock() // so that they do not fall between a look and its change
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(50)
	process.Unlock()
	assert.Equal(t, 1, Cores())
	undo()
	assert.Equal(t, [2]int{1, 50}, settings())
}

func TestTheHeadroomDoesNotGrowWithTheHeap(t *testing.T) {
	c := collector{headroom: 32 << 20}
	assert.Equal(t, []int{900, 200, 100}, []int{c.wanted(0), c.wanted(32 << 20), c.wanted(8 << 30)})
}

func TestTheHeadroomFollowsTheCostOfCollecting(t *testing.T) {
	const none = -1
	follow := func(most int64, percents ...float64) (mib []int64) {
		c := collector{headroom: min(leastHeadroom, most), most: most}
		for _, percent := range percents {
			if percent == none {
				c.observe(c.spent)
			} else {
				c.observe(usage{c.spent.all + 100, c.spent.collecting + percent})
			}
			mib = append(mib, c.headroom>>20)
		}
		return mib
	}
	assert.Equal(t, []int64{32, 64, 128, 128, 256, 256, 128, 64, 32, 32}, follow(mostHeadroom, 2, 20, 10, none, 5, 5, 0, 0, 0, 0))
	assert.Equal(t, []int64{8, 8}, follow(8<<20, 20, 0), "in a small container")
}

func TestSpareThreadsGoOnlyWhileTheCoresAreSaturated(t *testing.T) {
	g := threads{cores: 2}
	var wanted []int
	for _, used := range []time.Duration{0, 140, 180, 140, 120, 140} {
		g.observe(used, 100)
		wanted = append(wanted, g.wanted(demand{executors: 2}))
		assert.Equal(t, 4, g.wanted(demand{executors: 2, impatient: 1}))
	}
	assert.Equal(t, []int{4, 4, 2, 2, 4, 4}, wanted)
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

func TestAnOverloadedTopologyGivesUpItsSpareThreadsIfNoRootWaitsForASocket(t *testing.T) {
	wanted := func(c spec.Component, whole, overloaded bool) int {
		live := spec.Component{Source: spec.Source{Live: true, Deadline: 50 * time.Millisecond}}
		g := threads{cores: 2, saturated: !overloaded, overloaded: overloaded}
		return g.wanted(demandOf(&spec.Spec{Components: []spec.Component{live, c}}, 2, whole))
	}
	assert.Equal(t, 2, wanted(spec.Component{}, true, true))

	assert.Equal(t, 4, wanted(spec.Component{}, true, false), "busy, but keeping up")
	assert.Equal(t, 4, wanted(spec.Component{}, false, true), "with workers in other processes")
	assert.Equal(t, 4, wanted(spec.Component{Calls: spec.Calls{Waits: 8}}, true, true))
	assert.Equal(t, 4, wanted(spec.Component{Source: spec.Source{Port: true}}, true, true))
	assert.Equal(t, 4, wanted(spec.Component{Source: spec.Source{Live: true, Deadline: 10 * time.Millisecond}}, true, true))
}
