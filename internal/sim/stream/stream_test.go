package stream

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/yamlfile"
	"github.com/gale-stream/gale/internal/observe/queueing"
)

// load reads a scenario, after replacing each of some texts with the next.
func load(text string, edits ...string) (*Scenario, error) {
	f, err := yamlfile.Parse("s.yaml", []byte(strings.NewReplacer(edits...).Replace(text)))
	if err != nil {
		return nil, err
	}
	s, err := Decode(f)
	if err != nil {
		return nil, err
	}
	return s, s.Check(f, ".")
}

func simulate(t *testing.T, text string, edits ...string) *Result {
	t.Helper()
	s, err := load(text, edits...)
	require.NoError(t, err)
	r, err := s.Run(t.Context())
	require.NoError(t, err)
	require.Zero(t, r.Outcomes.InFlight())
	return r
}

func TestItAgreesWithMM1AndMMc(t *testing.T) {
	// A task sends its results at the end of its turn, which the formulas know nothing of. So a call
	// on an executor has to be much longer than a turn.
	const queue = `duration: %ds
slots: 2
components:
- {name: in, kind: spout, live: true, arrivals: {rate: %v}}
- {name: server, inputs: [{from: in}], cost: {mean: %vs, shape: exponential}, waits: %d}`
	for _, q := range []queueing.MMc{
		{Arrival: 5, Service: 10, Servers: 1}, {Arrival: 8, Service: 10, Servers: 1},
		{Arrival: 200, Service: 100, Servers: 3}, {Arrival: 640, Service: 100, Servers: 8},
	} {
		waits := q.Servers
		if waits == 1 {
			waits = 0
		}
		r := simulate(t, fmt.Sprintf(queue, int(min(1e6/q.Arrival, 24*60*60)), q.Arrival, 1/q.Service, waits))
		t.Logf("%+v: the mean response is %.2f ms, and %.2f ms by the formula", q, r.MeanLatency, 1000*q.Response())
		assert.InEpsilon(t, 1000*q.Response(), r.MeanLatency, 0.03)
		assert.InEpsilon(t, q.Arrival, r.Throughput, 0.01)
		assert.InEpsilon(t, q.Arrival/q.Service/float64(q.Servers), r.Bottleneck.Utilisation, 0.01)
		if q.Servers == 1 { // the response time is then exponential
			assert.InEpsilon(t, 1000*math.Ln2*q.Response(), r.Latency.P50, 0.03)
		}
	}
}

const chain = `duration: 10s
warmup: 1s
slots: 4
components:
- {name: in, kind: spout, live: true, deadline: 100ms, arrivals: {rate: 100, variation: 0}}
- {name: a, inputs: [{from: in}], cost: {mean: 2ms}}
- {name: b, inputs: [{from: a}], cost: {mean: 5ms}}
`

func TestLatencyAddsCallsAndLinks(t *testing.T) {
	assert.InDelta(t, 7, simulate(t, chain).MeanLatency, 1e-6)
	assert.InDelta(t, 7.2, simulate(t, chain, "slots: 4", "links: {local: {mean: 100us}}\nslots: 4").MeanLatency, 1e-6)
	assert.InDelta(t, 9, simulate(t, chain, "slots: 4", "links: {remote: {mean: 1ms}}\nworkers: 3").MeanLatency, 1e-6)
}

func TestOverloadIsShedAtTheSourceAndBlamedOnTheBottleneck(t *testing.T) {
	r := simulate(t, chain, "rate: 100", "rate: 600")
	assert.InEpsilon(t, 200, r.Throughput, 0.02)
	assert.Equal(t, "b", r.Bottleneck.Component)
	assert.InEpsilon(t, 9*400, r.Components[2].Misses.Shed, 0.03)
	assert.Less(t, r.Finished.Max, 101.0)

	r = simulate(t, chain, "rate: 100", "rate: 600", "slots: 4", "slots: 1")
	assert.InEpsilon(t, 1000/7.0, r.Throughput, 0.03)
	assert.Equal(t, "supervisor-1", r.Bottleneck.Supervisor)
}

func TestAWaitingSourceIsSlowedAndLosesNothing(t *testing.T) {
	r := simulate(t, chain, "rate: 100", "rate: 600", "live: true, ", "", "warmup: 1s", "")
	assert.InEpsilon(t, 200, r.Throughput, 0.02)
	assert.Equal(t, r.Outcomes.Emitted, r.Outcomes.Complete)
	assert.InDelta(t, 6000, r.Outcomes.Emitted+r.Unread, 1)
	assert.InDelta(t, 1.0/3, r.OnTime, 0.01)

	r = simulate(t, chain, "live: true, deadline: 100ms, arrivals: {rate: 100, variation: 0}", "deadline: 6ms")
	assert.Equal(t, r.Outcomes.Emitted, r.Outcomes.Late)
	assert.Zero(t, r.Unread)
}

func TestElasticCallsGetTheEnginesBudgets(t *testing.T) {
	edits := []string{"rate: 100", "rate: 10", "{mean: 2ms}", "{mean: 20ms}, elastic: true", "{mean: 5ms}", "{mean: 60ms}, elastic: true"}
	forking := simulate(t, chain, append(edits, "100ms", "90ms, guarantee: 0.9")...)
	assert.Equal(t, forking.Outcomes.Emitted, forking.Outcomes.Complete)

	// Half of 90 ms is three quarters of what b needs.
	edits = append(edits, "slots", "budgets: static\nslots")
	static := simulate(t, chain, append(edits, "100ms", "90ms, guarantee: 0.7")...)
	assert.InDelta(t, 0.75, static.Level, 1e-6)
	assert.Equal(t, static.Outcomes.Emitted, static.Outcomes.Partial)
	static = simulate(t, chain, append(edits, "100ms", "90ms, guarantee: 0.9")...)
	assert.Equal(t, static.Outcomes.Emitted, static.Components[2].Misses.Rejected)
}

const forked = `slots: 4
components:
- {name: in, kind: spout, live: true, arrivals: {rate: 10, variation: 0}}
- {name: gate, kind: race, inputs: [{from: in}], returns: [{from: quick}, {from: slow}]}
- {name: quick, inputs: [{from: gate, branch: 0}], cost: {mean: 2ms}}
- {name: slow, inputs: [{from: gate, branch: 1}], cost: {mean: 8ms}}
- {name: out, kind: sink, inputs: [{from: gate}], cost: {mean: 1ms}}
`

func TestRacesAndJoins(t *testing.T) {
	assert.InDelta(t, 3, simulate(t, forked).MeanLatency, 1e-6)
	assert.InDelta(t, 9, simulate(t, forked, "race", "join").MeanLatency, 1e-6)
	assert.InDelta(t, 9, simulate(t, forked, "2ms}", "2ms}, fails: 1").MeanLatency, 1e-6)
	assert.EqualValues(t, 100, simulate(t, forked, "race", "join", "2ms}", "2ms}, fails: 1").Components[2].Misses.Failed)

	// A loser that looks at its budget stops when the race is over.
	assert.InDelta(t, 0.08, simulate(t, forked).Components[3].Utilisation, 0.001)
	assert.InDelta(t, 0.02, simulate(t, forked, "8ms}", "8ms}, elastic: true").Components[3].Utilisation, 0.001)
}

func TestGroupingsAndFanOut(t *testing.T) {
	r := simulate(t, `slots: 16
components:
- {name: in, kind: spout, arrivals: {rate: 1000, variation: 0}}
- {name: route, inputs: [{from: in, tuples: 2.5}]}
- {name: left, inputs: [{from: route, output: left, tuples: 0.3}]}
- {name: right, inputs: [{from: route, output: right, tuples: 0.7}]}
- {name: each, parallelism: 3, inputs: [{from: in, grouping: all}]}
- {name: keyed, parallelism: 4, inputs: [{from: in, grouping: key, hot: 0.6}], cost: {mean: 1ms}}
- {name: partial, parallelism: 4, inputs: [{from: in, grouping: partial-key, hot: 1}], cost: {mean: 1ms}}`)
	c := r.Components
	assert.InEpsilon(t, 25_000, c[1].Calls, 0.01)
	assert.Equal(t, c[1].Calls, c[2].Calls+c[3].Calls)
	assert.InEpsilon(t, 7500, c[2].Calls, 0.03)
	assert.Equal(t, 3*c[0].Calls, c[4].Calls)
	assert.InDelta(t, 0.7, c[5].Busiest, 0.02)
	assert.InDelta(t, 0.25, c[6].Utilisation, 0.01)
}

func TestUrgentRootsGoFirst(t *testing.T) {
	r := simulate(t, chain, "rate: 100, variation: 0}", "rate: 400}, classes: [{name: urgent, share: 1, priority: 5}, {name: rest, share: 9}]")
	urgent, rest := r.Classes[0], r.Classes[1]
	assert.Greater(t, urgent.OnTime, 0.99)
	assert.Less(t, rest.OnTime, 0.5)
	assert.Less(t, 2*urgent.Finished.P50, rest.Finished.P50)
}

func TestAPoolFollowsItsPolicyAndItsFairShares(t *testing.T) {
	const pool = `policy: fifo
applications: [{name: tight}, {name: loose}]
components:
- {name: tight.in, kind: spout, live: true, deadline: 100ms, arrivals: {rate: 100}}
- {name: loose.in, kind: spout, live: true, deadline: 2s, arrivals: {rate: 350}}
- {name: tight.work, inputs: [{from: tight.in}], cost: {mean: 2ms}}
- {name: loose.work, inputs: [{from: loose.in}], cost: {mean: 2ms}}`
	fifo, edf := simulate(t, pool), simulate(t, pool, "fifo", "edf")
	assert.Less(t, 2*edf.Classes[0].MeanLatency, fifo.Classes[0].MeanLatency)
	assert.Equal(t, fifo.Outcomes.Emitted, edf.Outcomes.Emitted)

	flooded := simulate(t, pool, "350", "3500")
	assert.Greater(t, flooded.Classes[0].OnTime, 0.99)
	assert.Less(t, flooded.Classes[1].OnTime, 0.2)
}

func TestTheSchedulerPutsABoltOnItsBestClass(t *testing.T) {
	edits := []string{"{mean: 5ms}", "{mean: 5ms}, speeds: {gpu: 5}", "slots: 4"}
	const cluster = "supervisors: [{name: c, class: cpu, slots: 2}, {name: g, class: gpu, slots: 2}]\nworkers: 2"
	assert.InDelta(t, 3, simulate(t, chain, append(edits, cluster)...).MeanLatency, 1e-6)
	assert.InDelta(t, 7, simulate(t, chain, append(edits, cluster+"\nplacement: round-robin")...).MeanLatency, 1e-6)
}

func TestAFailedSupervisorIsReplacedIfThereIsRoom(t *testing.T) {
	const cluster = "supervisors: [{name: s, count: %d, slots: 1}]\nworkers: 3\ntakeover: 2s\nfailures: [{supervisor: s-%d, at: 3001ms%s}]"
	for _, c := range []struct {
		count, victim int
		back          string
		onTime        float64
	}{{4, 3, "", 7.0 / 9}, {4, 1, "", 7.0 / 9}, {3, 3, ", for: 4s", 5.0 / 9}, {3, 3, "", 2.0 / 9}, {3, 1, "", 2.0 / 9}, {4, 4, "", 1}} {
		r := simulate(t, chain, "slots: 4", fmt.Sprintf(cluster, c.count, c.victim, c.back))
		assert.InDelta(t, c.onTime, r.OnTime, 0.02, "%+v", c)
		assert.Equal(t, c.onTime < 0.3, len(r.Warnings) > 0, "%+v", c)
		assert.Equal(t, c.victim == 1 || (c.victim == 3 && c.onTime > 0.3), r.Outcomes.Lost > 0, "%+v", c)
	}
}

func TestATraceIsReplayedToItsEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.txt")
	require.NoError(t, os.WriteFile(path, []byte("100\n100\n100\n102\n"), 0o600))
	r := simulate(t, chain, "duration: 10s\nwarmup: 1s", "load: 2", "rate: 100, variation: 0", "trace: '"+path+"'")
	assert.Equal(t, 1.0, r.Duration)
	assert.InDelta(t, (7+12+17+7)/4.0, r.MeanLatency, 1e-6)
}

func TestFewestSlots(t *testing.T) {
	s, err := load(chain, "rate: 100", "rate: 1300") // 9.1 slots of work
	require.NoError(t, err)
	met := map[int]bool{}
	unchecked := func(*Scenario) error { return nil }
	trials, err := s.Fewest(t.Context(), Target{OnTime: 0.99}, unchecked)
	require.NoError(t, err)
	for _, trial := range trials {
		met[trial.Slots] = trial.Met
	}
	assert.Subset(t, met, map[int]bool{8: false, 12: true})

	s.Load = 0.1
	trials, err = s.Fewest(t.Context(), Target{P99: 6 * time.Millisecond}, unchecked)
	require.NoError(t, err)
	assert.False(t, trials[len(trials)-1].Met)
	assert.Less(t, trials[len(trials)-1].Slots, 100)
}

func TestMistakes(t *testing.T) {
	for want, edits := range map[string][]string{
		`line 6: "b" is not a component further up`:                {"from: in", "from: b"},
		`line 7: unknown key "costs"`:                              {"cost: {mean: 5", "costs: {mean: 5"},
		"line 6: parallelism is 0; choose from 1 to 1024":          {"name: a,", "name: a, parallelism: 0,"},
		`line 5: "in" has arrivals`:                                {"kind: spout, ", ""},
		"line 5: guarantee is 95; choose from 0 to 1":              {"live", "guarantee: 95, live"},
		`line 5: "in": only a live spout can have a margin`:        {"live: true", "margin: 1ms"},
		"line 5: arrivals need exactly one of":                     {"rate: 100,", "rate: 100, mean_gap: 1s,"},
		"line 5: open nowhere.txt":                                 {"rate: 100, variation: 0", "trace: nowhere.txt"},
		`line 7: "a" has no branches`:                              {"from: a", "from: a, branch: 0"},
		`line 7: no supervisor has the class "gpu"`:                {"name: b,", "name: b, speeds: {gpu: 2},"},
		"line 2: warmup is 10s":                                    {"warmup: 1s", "warmup: 10s"},
		`line 3: there is no supervisor "x"`:                       {"slots: 4", "failures: [{supervisor: x, at: 1s}]"},
		"line 4: too few":                                          {"slots: 4", "slots: 4\nsupervisors: [{name: s, slots: 2}]"},
		"line 1: the run would take about 9e+09 events":            {"rate: 100", "rate: 1e8"},
		"line 4: tuples would flow without limit; give each spout": {"live: true, deadline: 100ms, arrivals: {rate: 100, variation: 0}", "", "2ms", "0s", "5ms", "0s"},
	} {
		_, err := load(chain, edits...)
		assert.ErrorContains(t, err, want)
	}
}

func BenchmarkEvents(b *testing.B) {
	for _, name := range []string{"orders", "thousand"} {
		b.Run(name, func(b *testing.B) {
			text, err := os.ReadFile("../../../examples/scenarios/" + name + ".yaml")
			require.NoError(b, err)
			s, err := load(string(text))
			require.NoError(b, err)
			var events uint64
			for b.Loop() {
				r, err := s.Run(b.Context())
				require.NoError(b, err)
				events += r.Events
			}
			b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
		})
	}
}

func TestNeitherADetachedBoltNorABacklogDelaysLiveRoots(t *testing.T) {
	const beside = `duration: 5s
slots: 4
components:
- {name: in, kind: spout, live: true, deadline: 20ms, arrivals: {rate: 100, variation: 0}}
- {name: backlog, kind: spout}
- {name: work, inputs: [{from: in}, {from: backlog}], cost: {mean: 1ms}}
- {name: log, inputs: [{from: in}], cost: {mean: 1s}, waits: 1000, detached: true}`
	r := simulate(t, beside)
	assert.Equal(t, r.Outcomes.Emitted, r.Outcomes.Complete)
	assert.InEpsilon(t, 1000, r.Throughput, 0.1, "the backlog gets what is left")
}
