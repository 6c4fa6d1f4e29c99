package scheduler_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/forking"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// invent returns a chain of components with random rates, and supervisors of up to so many classes.
func invent(r *rand.Rand, supervisors, classes int, parallelism []int) ([]scheduler.Supervisor, scheduler.Job) {
	var cluster []scheduler.Supervisor
	for i := range supervisors {
		cluster = append(cluster, scheduler.Supervisor{Name: fmt.Sprint("s", i), Class: fmt.Sprint("k", r.IntN(classes)), Free: 1 + r.IntN(4)})
	}
	var job scheduler.Job
	for i, n := range parallelism {
		c := scheduler.Component{Name: fmt.Sprint("c", i), Parallelism: n, PerRoot: 0.5 + 2*r.Float64(), Rates: map[string]float64{}}
		for class := range classes {
			c.Rates[fmt.Sprint("k", class)] = 100 * math.Pow(8, r.Float64())
		}
		job.Components, job.Forks.Nodes = append(job.Components, c), append(job.Forks.Nodes, forking.Node{Name: c.Name})
		if i > 0 {
			job.Edges = append(job.Edges, scheduler.Edge{From: i - 1, To: i, PerRoot: c.PerRoot})
			job.Forks.Edges = append(job.Forks.Edges, forking.Edge{From: i - 1, To: i})
		}
	}
	return cluster, job
}

// smallCase has up to 4 supervisors and 8 tasks, and now and then each kind of need.
func smallCase(seed uint64) ([]scheduler.Supervisor, scheduler.Job) {
	r := rand.New(rand.NewPCG(seed, 6))
	var parallelism []int
	for left := 3 + r.IntN(6); left > 0; left -= parallelism[len(parallelism)-1] {
		parallelism = append(parallelism, 1+r.IntN(min(left, 3)))
	}
	cluster, job := invent(r, 2+r.IntN(3), 4, parallelism)
	sometimes := func(f func(c *scheduler.Component)) {
		if r.IntN(4) == 0 {
			f(&job.Components[r.IntN(len(job.Components))])
		}
	}
	for i := range cluster {
		cluster[i].Memory = int64(2 + r.IntN(4))
		if r.IntN(2) == 0 {
			cluster[i].Tags = []string{"ssd"}
		}
	}
	sometimes(func(c *scheduler.Component) { c.Tags = []string{"ssd"} })
	sometimes(func(c *scheduler.Component) { c.Memory = 2 })
	sometimes(func(c *scheduler.Component) { c.Memory = 3 })
	sometimes(func(c *scheduler.Component) { c.Pins = []string{"s1"} })
	sometimes(func(c *scheduler.Component) { delete(c.Rates, "k0") })
	sometimes(func(*scheduler.Component) { job.Workers = 2 })
	sometimes(func(*scheduler.Component) {
		job.Components[0].Deadline = time.Duration(len(parallelism)) * 3 * time.Millisecond
	})
	return cluster, job
}

// verdict is what the definitions say of one placement, worked out apart from the scheduler.
type verdict struct {
	allowed, late bool
	perSecond     float64
	rates         float64 // summed over tasks, so the least loss has the most
}

func judge(cluster []scheduler.Supervisor, job *scheduler.Job, at []int) (v verdict) {
	var load [4]float64
	var memory [4]int64
	var peak, delay float64
	for _, c := range job.Components {
		slowest := 0.0
		for _, n := range at[:c.Parallelism] {
			s, rate := &cluster[n], c.Rates[cluster[n].Class]
			if memory[n] += c.Memory; rate == 0 || memory[n] > s.Memory || len(c.Tags) > len(s.Tags) || c.Pins != nil && c.Pins[0] != s.Name {
				return verdict{}
			}
			own := c.PerRoot / float64(c.Parallelism) / rate
			load[n] += own
			peak, slowest, v.rates = max(peak, own, load[n]/float64(s.Free)), max(slowest, 1/rate), v.rates+rate
		}
		at, delay = at[c.Parallelism:], delay+slowest
	}
	used, deadline := len(slices.DeleteFunc(load[:], func(l float64) bool { return l == 0 })), job.Components[0].Deadline
	v.allowed, v.late, v.perSecond = job.Workers == 0 || used <= job.Workers, deadline > 0 && delay > deadline.Seconds(), 1/peak
	return v
}

func exhaust(cluster []scheduler.Supervisor, job *scheduler.Job) (best verdict) {
	for at, i := make([]int, job.Tasks()), 0; i < len(at); {
		v := judge(cluster, job, at)
		gain := v.perSecond/best.perSecond - 1
		if v.allowed && (!best.allowed || best.late && !v.late || best.late == v.late && (gain > 1e-9 || gain > -1e-9 && v.rates > best.rates)) {
			best = v
		}
		for i = 0; i < len(at); i++ {
			if at[i] = (at[i] + 1) % len(cluster); at[i] > 0 {
				break
			}
		}
	}
	return best
}

func indexes(cluster []scheduler.Supervisor, p scheduler.Placement) (at []int) {
	for _, name := range p.Supervisors() {
		at = append(at, slices.IndexFunc(cluster, func(s scheduler.Supervisor) bool { return s.Name == name }))
	}
	return at
}

func TestSmallPlansAreThoseOfAnExhaustiveSearch(t *testing.T) {
	placed, refused, furthest := 0, 0, 0.0
	for seed := uint64(0); placed < 500; seed++ {
		cluster, job := smallCase(seed)
		best, p := exhaust(cluster, &job), scheduler.Place(cluster, &job)
		require.Equal(t, best.allowed, p.Obstacle == "", "seed %d: %s", seed, p.Obstacle)
		if !best.allowed {
			refused++
			continue
		}
		got, forecast := judge(cluster, &job, indexes(cluster, p)), scheduler.Predict(cluster, &job, p)
		require.True(t, got.allowed, "seed %d", seed)
		require.Equal(t, best.late, got.late, "seed %d", seed)
		require.InEpsilon(t, best.perSecond, got.perSecond, 1e-5, "seed %d", seed)
		require.InEpsilon(t, best.rates, got.rates, 1e-5, "seed %d: the loss", seed)
		require.InEpsilon(t, got.perSecond, forecast.PerSecond, 1e-9)
		require.Equal(t, got.late, forecast.Late)
		placed, furthest = placed+1, max(furthest, 1-got.perSecond/best.perSecond)

		for _, job.Policy = range []scheduler.Policy{scheduler.RoundRobin, scheduler.Worst} {
			require.True(t, judge(cluster, &job, indexes(cluster, scheduler.Place(cluster, &job))).allowed, "seed %d: %s", seed, job.Policy)
		}
	}
	assert.Positive(t, refused)
	t.Logf("%d placed, at most %.2g below the optimum; %d rightly refused", placed, furthest, refused)
}

// ceiling returns a throughput that no placement passes: that of tasks which can be split at will,
// each on its best class.
func ceiling(cluster []scheduler.Supervisor, job *scheduler.Job) float64 {
	slots, work := 0.0, 0.0
	for _, s := range cluster {
		slots += float64(s.Free)
	}
	for _, c := range job.Components {
		best := 0.0
		for _, rate := range c.Rates {
			best = max(best, rate)
		}
		work += c.PerRoot / best
	}
	return slots / work
}

func TestALargePlanComesNearWhatNoneCanPass(t *testing.T) {
	cluster, job := invent(rand.New(rand.NewPCG(1, 6)), 100, 4, slices.Repeat([]int{50}, 40))
	fastest := scheduler.Predict(cluster, &job, scheduler.Place(cluster, &job))
	assert.Greater(t, fastest.PerSecond, 0.9*ceiling(cluster, &job))
}

// BenchmarkPlace plans 10,000 tasks on 1,000 supervisors of 8 classes.
func BenchmarkPlace(b *testing.B) {
	for _, components := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(components, "-components"), func(b *testing.B) {
			cluster, job := invent(rand.New(rand.NewPCG(1, 6)), 1000, 8, slices.Repeat([]int{10_000 / components}, components))
			var p scheduler.Placement
			for b.Loop() {
				p = scheduler.Place(cluster, &job)
			}
			fastest := scheduler.Predict(cluster, &job, p).PerSecond
			job.Policy = scheduler.RoundRobin
			b.ReportMetric(fastest/ceiling(cluster, &job), "of-ceiling")
			b.ReportMetric(fastest/scheduler.Predict(cluster, &job, scheduler.Place(cluster, &job)).PerSecond, "x-round-robin")
		})
	}
}
