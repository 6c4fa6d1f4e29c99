package advisor_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/observe/advisor"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// source is how a plant's spout treats what cannot be admitted.
type source string

const (
	live   source = "live"
	lagged source = "lagged"
	silent source = "silent" // it waits, and tells no lag
)

var sources = []source{live, lagged, silent}

// plant is a topology as a fluid, with the autoscaler in charge: feed, then score by shuffle, then count by key.
type plant struct {
	t      require.TestingT
	random *rand.Rand
	source source
	spec   spec.Spec
	slots  int
	room   []int

	// score and count are the seconds of a call, and hotKey is the share of count's hottest key.
	score, count, hotKey float64
	// backEnd is the most calls of score that finish in a second, however many are made, and readLimit the most
	// records that the spout reads. Bursts within a second make the share missing miss, while the slots are
	// busier than calmAt.
	backEnd, readLimit, missing, calmAt float64

	now         int
	backlog     float64
	situation   advisor.Situation
	decisions   []decided
	slotSeconds int
}

type decided struct {
	at int
	advisor.Decision
}

func newPlant(t require.TestingT, from source, seed uint64) *plant {
	return &plant{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), source: from, slots: 1, room: []int{64, 64, 64},
		score: 0.074, count: 0.001, backEnd: math.Inf(1), readLimit: math.Inf(1),
		spec: spec.Spec{
			Name: "job", Workers: 2,
			Bounds: spec.Bounds{Slots: spec.Range{Min: 2, Max: 128}, Workers: 2, Tasks: map[string]spec.Range{"score": {Min: 1, Max: 256}}},
			Components: []spec.Component{
				{Name: "feed", Kind: spec.Spout, Parallelism: 1, Source: spec.Source{Deadline: time.Second}},
				{Name: "score", Kind: spec.Bolt, Parallelism: 1, Inputs: []spec.Input{{From: "feed", Grouping: spec.Shuffle}}},
				{Name: "count", Kind: spec.Sink, Parallelism: 2, Inputs: []spec.Input{{From: "score", Grouping: spec.ByKey}}},
			},
		},
	}
}

func (p *plant) total() int { return p.spec.Workers * p.slots }

func (p *plant) tasks(name string) int { return p.spec.Components[p.spec.Index(name)].Parallelism }

// run offers a rate for some seconds, and returns the decisions that changed the size.
func (p *plant) run(seconds int, rate float64) []decided {
	return p.follow(seconds, func(int) float64 { return rate })
}

// follow is run for a rate that depends on the second. The decisions' times count from its start.
func (p *plant) follow(seconds int, rate func(second int) float64) (changes []decided) {
	for second := range seconds {
		mean := rate(second)
		d := p.second(max(0, mean+math.Sqrt(mean)*p.random.NormFloat64()))
		if d.Action != "" {
			p.decisions = append(p.decisions, decided{p.now, d})
		}
		if d.Size != nil {
			changes = append(changes, decided{second + 1, d})
		}
	}
	return changes
}

func (p *plant) second(offered float64) advisor.Decision {
	p.now, p.slotSeconds = p.now+1, p.slotSeconds+p.total()
	capacity, score := p.capacity()
	load := advisor.Load{Span: time.Second, Offered: offered, Finished: min(offered+p.backlog, capacity, p.readLimit)}
	left := offered + p.backlog - load.Finished
	if load.Finished < min(capacity, p.backEnd) {
		score = p.score
	}
	switch p.source {
	case live: // which holds half a second's worth
		p.backlog = min(left, capacity/2)
		load.Missed, load.Allowed = left-p.backlog, 0.05*offered
	case silent: // of whose backlog only half a second's worth shows
		load.Backlog = min(left, capacity/2)
		p.backlog, load.Offered = left, max(load.Finished+load.Backlog-min(p.backlog, capacity/2), 0)
		if left > load.Backlog {
			load.Held = load.Finished
		}
	default:
		p.backlog, load.Backlog = left, left
	}
	if load.Finished > p.calmAt*capacity {
		load.Missed += p.missing * offered
	}

	s := &p.situation
	s.Survey, s.Loads, s.Age = p.survey(load.Finished, score), append(s.Loads[max(0, len(s.Loads)-120):], load), s.Age+time.Second
	d := advisor.Decide(*s)
	if s.Memory, s.Asks = d.Memory, d.Asks; d.Size != nil {
		require.Equal(p.t, p.survey(load.Finished, score), s.Survey, "the survey is not changed")
		p.spec.Workers, p.slots, s.Age = d.Size.Workers, d.Size.Slots, 0
		for i, n := range d.Size.Parallelism {
			p.spec.Components[i].Parallelism = n
		}
	}
	return d
}

// capacity returns the most roots a second, and how long a call of score then takes.
func (p *plant) capacity() (capacity, score float64) {
	waits := p.spec.Components[1].Calls.Waits
	atOnce, slotWork := float64(p.tasks("score")*waits), p.count
	if waits == 0 {
		atOnce, slotWork = float64(min(p.tasks("score"), p.total())), p.count+p.score
	}
	busiest := p.hotKey + (1-p.hotKey)/float64(p.tasks("count"))
	capacity = min(atOnce/p.score, float64(p.total())/slotWork, 1/(p.count*busiest))
	if capacity > p.backEnd {
		return p.backEnd, atOnce / p.backEnd
	}
	return capacity, p.score
}

func (p *plant) survey(finished, score float64) *advisor.Survey {
	s := &advisor.Survey{
		Name: p.spec.Name, Job: p.spec.Job(), Limits: advisor.LimitsOf(&p.spec), Splits: []advisor.Split{advisor.Even, advisor.Even, advisor.Keyed},
		Usage: advisor.Usage{Span: 2 * time.Second, Admitted: finished, Tasks: []advisor.TaskUsage{{}}},
	}
	s.Job.Slots, s.Job.Noisy = p.slots, true
	for i, free := range p.room {
		s.Supervisors = append(s.Supervisors, scheduler.Supervisor{Name: fmt.Sprint("s", i), Free: free})
	}
	for w := range p.spec.Workers {
		s.Placement.Workers = append(s.Placement.Workers, s.Supervisors[w].Name)
	}
	for task := range s.Job.Tasks() {
		s.Placement.Tasks = append(s.Placement.Tasks, task%p.spec.Workers)
	}
	for i, call := range []float64{score, p.count} {
		c, hot := &s.Job.Components[i+1], float64(i)*p.hotKey
		c.PerRoot, c.Rates = 1, map[string]float64{"": 1 / call}
		shares := slices.Repeat([]float64{(1 - hot) / float64(c.Parallelism)}, c.Parallelism)
		shares[0] += hot
		for _, share := range shares {
			s.Usage.Tasks = append(s.Usage.Tasks, advisor.TaskUsage{PerSecond: finished * share, Busy: finished * share * call})
		}
	}
	if p.hotKey > 0 {
		s.Usage.Keys = []advisor.Key{{Component: "count", Text: "the", Share: p.hotKey}}
	}
	return s
}

// story returns the decisions so far, for a test's message.
func (p *plant) story() (text string) {
	for _, d := range p.decisions {
		text += fmt.Sprintf("\n%d: %s %v: %s", d.at, d.Action, d.Size, d.Reason)
	}
	return string(p.source) + text
}
