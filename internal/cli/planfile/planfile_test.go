package planfile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/yamlfile"
	"github.com/gale-stream/gale/internal/cli/planfile"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

const sample = `deadline: 50ms
supervisors:
  - {name: a, class: quick, slots: 2, tags: [ssd], memory: 4GiB}
  - {name: b, class: slow, slots: 1}
components:
  - {name: read, rates: {quick: 900, slow: 800}, pin: [b]}
  - name: parse
    parallelism: 2
    tuples_per_root: 3
    rates: {quick: 600, slow: 100}
    tags: [ssd]
    memory: 1GiB
`

func decode(text string) (*planfile.Scenario, error) {
	f, err := yamlfile.Parse("f.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return planfile.Decode(f)
}

func TestAScenarioIsPlanned(t *testing.T) {
	s, err := decode(sample)
	require.NoError(t, err)
	assert.Empty(t, s.Doubts)
	p := scheduler.Place(s.Supervisors, &s.Job)
	assert.Equal(t, []string{"b", "a", "a"}, p.Supervisors())
	f := scheduler.Predict(s.Supervisors, &s.Job, p)
	assert.InDelta(t, 400, f.PerSecond, 1e-6)
	assert.InDelta(t, 1.0/800+1.0/600, f.Delay.Seconds(), 1e-6)
}

func TestAClassThatNobodyHasIsDoubted(t *testing.T) {
	s, err := decode(strings.Replace(sample, "slow: 100", "slwo: 100", 1))
	require.NoError(t, err)
	require.Len(t, s.Doubts, 1)
	assert.EqualError(t, s.Doubts[0], `f.yaml, line 10: no supervisor has the class "slwo"`)
}

func TestMistakesNameTheirLine(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"50ms", "-1s", "line 1: deadline is -1s"},
		{"deadline: 50ms", "workers: 0", "line 1: workers is 0"},
		{"name: b", "name: a", `line 4: two supervisors have the name "a"`},
		{"class: slow, slots: 1", "", "line 4: this supervisor has no class and no slots"},
		{"slots: 1", "slots: 0", "line 4: slots is 0"},
		{"4GiB", "4", "line 3: memory: \"4\" is not an amount of memory"},
		{"pin: [b]", "pin: [c]", `line 6: there is no supervisor "c"`},
		{"pin: [b]", "inputs: [parse]", `line 6: there is no component "parse" above`},
		{"{quick: 900, slow: 800}", "{}", "line 6: rates is empty"},
		{"parallelism: 2", "paralellism: 2", `line 8: unknown key "paralellism"`},
		{"parallelism: 2", "parallelism: 0", "line 8: parallelism is 0"},
		{"parallelism: 2", "parallelism: 60000", "line 5: the number of tasks is 60001"},
		{"root: 3", "root: -3", "line 9: tuples_per_root is -3"},
		{"slow: 100", "slow: 0", "line 10: the rate on slow is 0"},
		{sample, "workers: 1", "line 1: the number of supervisors is 0"},
	} {
		_, err := decode(strings.Replace(sample, c.old, c.new, 1))
		assert.ErrorContains(t, err, c.want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := decode(text)
		if err != nil || s.Job.Tasks() > 50 {
			return
		}
		if p := scheduler.Place(s.Supervisors, &s.Job); p.Obstacle == "" {
			require.Len(t, p.Tasks, s.Job.Tasks())
			require.GreaterOrEqual(t, scheduler.Predict(s.Supervisors, &s.Job, p).PerSecond, 0.0)
		}
	})
}
