package advisor

import (
	"fmt"
	"strings"
	"time"

	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Proposal is a size and a placement for a rate.
type Proposal struct {
	// Rate is the roots a second that it is for.
	Rate float64 `json:"rate"`
	// Shortfall is empty if the proposal carries that rate within the deadline, with headroom. Otherwise the
	// proposal is the best that was found, and Shortfall says what limits it.
	Shortfall string `json:"shortfall,omitempty"`
	Workers   int    `json:"workers"`
	// Slots is how many each worker has.
	Slots       int            `json:"slots"`
	Parallelism map[string]int `json:"parallelism"`
	Plan
	// Tail is the predicted 99th percentile of the latency at that rate, or 0 if the proposal cannot carry the
	// rate.
	Tail time.Duration `json:"tail_ns,omitempty"`
	// Command makes the change. It is empty if none is needed, or none would help.
	Command string `json:"command,omitempty"`
}

// propose returns the size that the autoscaler would grow to for a rate.
func (s *Survey) propose(rate float64) *Proposal {
	m := newModel(s)
	present, _ := NewPlan(s.Supervisors, &m.job, s.Placement) // which has no obstacle
	z := sizing{Size: m.present, plan: present}
	if _, late := m.tail(m.present, rate); late || present.Late || present.PerSecond < rate/usualBusy {
		grown := m.place(rate, s.Limits.atLeast(m.present))
		z.shortfall = grown.shortfall
		if grown.plan != nil && (grown.shortfall == "" && !grown.Equal(m.present) ||
			grown.plan.PerSecond > worthwhile*present.PerSecond || present.Late && !grown.plan.Late) {
			z = grown
		}
	}
	p := &Proposal{Rate: rate, Shortfall: z.shortfall, Workers: z.Workers, Slots: z.Slots, Parallelism: map[string]int{}, Plan: *z.plan}
	if z.plan.PerSecond > rate {
		p.Tail, _ = m.tail(z.Size, rate)
	}
	for i, c := range s.Job.Components {
		p.Parallelism[c.Name] = z.Parallelism[i]
	}
	if z.plan != present {
		p.Command = m.command(z.Size)
	}
	return p
}

func (m *model) command(size Size) string {
	command := "gale rebalance " + m.Name
	if size.Workers != m.present.Workers {
		command += fmt.Sprint(" --workers ", size.Workers)
	}
	if size.Slots != m.present.Slots {
		command += fmt.Sprint(" --slots ", size.Slots)
	}
	var changes []string
	for i, c := range m.Job.Components {
		if size.Parallelism[i] != c.Parallelism && c.Beside == "" {
			changes = append(changes, fmt.Sprint(c.Name, "=", size.Parallelism[i]))
		}
	}
	if changes != nil {
		command += " --parallelism " + strings.Join(changes, ",")
	}
	if m.Job.Policy != "" && m.Job.Policy != scheduler.Fastest {
		command += " --placement " + string(scheduler.Fastest)
	}
	return command
}
