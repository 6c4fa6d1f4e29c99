package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
)

func TestAKillDuringAHandOverWaitsForALastGeneration(t *testing.T) {
	host, at := control.Host{Name: "a"}, time.Unix(1, 0)
	assign := func(after uint64) Command {
		return Assign{Step: Step{ID: "x", Generation: after}, Hosts: []control.Host{host}}
	}
	handOver := []Command{Turn{Step{"x", 1, at}}, Retire{Step: Step{"x", 1, at}}, assign(1)}
	for done := 1; done <= len(handOver); done++ {
		s, sub := NewState(), submission("x", 1, 1)
		sub.Spec.Components[0].Source.Resumes = true
		apply := func(commands ...Command) {
			for _, c := range commands {
				require.True(t, s.Apply(c), "%T after %d steps", c, done)
			}
		}
		apply(Join{Offer{Host: host, Slots: 1}}, Submit{Submission: sub}, assign(0), Start{Step{"x", 1, at}})
		apply(handOver[:done]...)
		apply(Drain{ID: "x", At: at, Kill: true})
		x := s.Topologies["x"]
		if done == 1 {
			assert.IsType(t, Retire{}, judge{s: s, v: opened(s, x), t: x}.conclude(nil)[0])
		}
		apply(handOver[done:]...)
		apply(Start{Step{"x", 2, at}})

		v := opened(s, x)
		d := v.directives(x)[0]
		assert.Equal(t, control.Drain, d.Goal)
		assert.False(t, d.HandOver)
		assert.IsType(t, End{}, judge{s: s, v: v, t: x}.conclude(nil)[0])
	}
}

// opened returns a view in which the topology's one worker is open.
func opened(s *State, t *Topology) *View {
	v := NewView(s, 0)
	v.Note(s, control.Report{Worker: t.worker(0), Phase: control.Opened})
	return v
}
