package core

import (
	"maps"
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// clearing seats workers on paper, in free slots and in those of donors.
type clearing struct {
	planner
	open   slots
	donors []*donor
	on     map[control.Host][]*donor
	// seats names the supervisor of each worker so far.
	seats []string
}

// donor is a topology with the slots that it has left, and their sum.
type donor struct {
	*Topology
	left slots
	sum  int
	// shuns holds the classes on which one of its components has failed.
	shuns map[string]bool
}

func (p planner) newClearing(credit slots, donors []*Topology) *clearing {
	c := &clearing{planner: p, open: maps.Clone(p.free), on: map[control.Host][]*donor{}}
	for host, n := range credit {
		c.open[host] += n
	}
	for _, t := range donors {
		d := &donor{t, t.held(), t.Width().Total(), map[string]bool{}}
		for _, pair := range p.s.failures(t) {
			d.shuns[pair.Class] = true
		}
		c.donors = append(c.donors, d)
		for host := range d.left {
			c.on[host] = append(c.on[host], d)
		}
	}
	return c
}

// seat gives each worker of a width one of the choices, and reports whether there is room for all.
func (c *clearing) seat(choices []string, width control.Width) bool {
	choices = slices.Clone(choices)
	for range width.Workers {
		i := c.cheapest(choices, width.Slots)
		if i < 0 {
			return false
		}
		host := c.s.Supervisors[choices[i]].Host
		for c.open[host] -= width.Slots; c.open[host] < 0; c.open[host]++ {
			d := c.richest(host)
			d.left[host], d.sum = d.left[host]-1, d.sum-1
		}
		c.seats = append(c.seats, choices[i])
		choices = slices.Delete(choices, i, i+1)
	}
	return true
}

// cuts returns those that free the seats, and spare so many bytes on each supervisor. It fails if one
// would leave fewer slots than floor.
func (c *clearing) cuts(floor int, spared map[string]int64) (cuts []cut, ok bool) {
	for _, d := range c.donors {
		if d.sum < d.Width().Total() {
			narrowed, ok := c.narrow(d, floor, spared)
			if !ok {
				return nil, false
			}
			cuts = append(cuts, narrowed)
		}
	}
	return cuts, true
}

// cheapest returns the choice on which a worker takes the fewest slots from others, and those from the
// richest, and then from one that has failed there. It returns -1 if there is room on none.
func (c *clearing) cheapest(choices []string, slots int) int {
	best, least := -1, [3]int{}
	for i, name := range choices {
		supervisor := c.s.Supervisors[name]
		if supervisor == nil {
			continue
		}
		cost, given := [3]int{max(0, slots-c.open[supervisor.Host])}, 0
		for _, d := range c.on[supervisor.Host] {
			if n := d.left[supervisor.Host]; n > 0 {
				given, cost[1] = given+n, min(cost[1], -d.sum)
				if d.shuns[supervisor.Class] {
					cost[2] = -1
				}
			}
		}
		if cost[0] <= given && (best < 0 || slices.Compare(cost[:], least[:]) < 0) {
			best, least = i, cost
		}
	}
	return best
}

// richest returns the donor with most slots left, of those that have one on host.
func (c *clearing) richest(host control.Host) (richest *donor) {
	for _, d := range c.on[host] {
		if d.left[host] > 0 && (richest == nil || d.sum > richest.sum) {
			richest = d
		}
	}
	return richest
}

// narrow returns the most that a donor can make of the slots that it has left, if that is floor or more.
func (c *clearing) narrow(d *donor, floor int, spared map[string]int64) (cut, bool) {
	var room []scheduler.Supervisor
	for _, s := range c.candidates(&d.Submission, nil) {
		s.Memory = max(0, s.Memory-spared[s.Name])
		if s.Free = d.left[c.s.Supervisors[s.Name].Host]; s.Free > 0 {
			room = append(room, s)
		}
	}
	for _, width := range within(d.Width()) {
		if n := width.Total(); n >= floor && n <= d.sum {
			if p := c.sketch(new(d.At(width)), room, true); p.Obstacle == "" {
				return cut{d.Topology, width, p.Workers, spared}, true
			}
		}
	}
	return cut{}, false
}
