package planner

import (
	"maps"
	"slices"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// reclaim is a dry run. It reserves room for one topology's workers, in free slots and in donors' slots,
// and works out what each donor can make of the slots that it has left.
type reclaim struct {
	Planner
	// open holds the slots that can be reserved at no cost to a donor.
	open     state.Slots
	donors   []*donor
	donorsOn map[control.Host][]*donor
	// reserved names the supervisor of each worker so far.
	reserved []string
}

// donor is a topology that may give up slots.
type donor struct {
	*state.Topology
	// left holds the slots that it still has, and total is their sum.
	left  state.Slots
	total int
	// failedOn holds the classes on which one of its components has failed.
	failedOn map[string]bool
}

func (p Planner) newReclaim(own state.Slots, donors []*state.Topology) *reclaim {
	r := &reclaim{Planner: p, open: maps.Clone(p.free), donorsOn: map[control.Host][]*donor{}}
	r.open.Add(own)
	for _, t := range donors {
		d := &donor{t, t.HeldSlots(), t.Width().Total(), map[string]bool{}}
		for _, combination := range p.s.Profile(t.Spec.Name).Failures(&t.Spec) {
			d.failedOn[combination.Class] = true
		}
		r.donors = append(r.donors, d)
		for host := range d.left {
			r.donorsOn[host] = append(r.donorsOn[host], d)
		}
	}
	return r
}

// reserve gives each worker of a width one of the chosen supervisors, and reports whether all found room.
func (r *reclaim) reserve(choices []string, width control.Width) bool {
	choices = slices.Clone(choices)
	for range width.Workers {
		i := r.cheapest(choices, width.Slots)
		if i < 0 {
			return false
		}
		host := r.s.Supervisors[choices[i]].Host
		r.open[host] -= width.Slots
		for r.open[host] < 0 {
			d := r.richest(host)
			d.left[host], d.total = d.left[host]-1, d.total-1
			r.open[host]++
		}
		r.reserved = append(r.reserved, choices[i])
		choices = slices.Delete(choices, i, i+1)
	}
	return true
}

// cheapest returns the index of the choice on which a worker takes the fewest slots from donors. Among equals
// it prefers the richest donor, and then a donor that has failed on that class. It returns -1 if no choice
// has room.
func (r *reclaim) cheapest(choices []string, slots int) int {
	best, least := -1, [3]int{}
	for i, name := range choices {
		supervisor := r.s.Supervisors[name]
		if supervisor == nil {
			continue
		}
		taken, available, richest, failed := max(0, slots-r.open[supervisor.Host]), 0, 0, 0
		for _, d := range r.donorsOn[supervisor.Host] {
			if n := d.left[supervisor.Host]; n > 0 {
				available, richest = available+n, max(richest, d.total)
				if d.failedOn[supervisor.Class] {
					failed = 1
				}
			}
		}
		cost := [3]int{taken, -richest, -failed}
		if taken <= available && (best < 0 || slices.Compare(cost[:], least[:]) < 0) {
			best, least = i, cost
		}
	}
	return best
}

// richest returns the donor with the most slots left, among the donors that have a slot on host.
func (r *reclaim) richest(host control.Host) (richest *donor) {
	for _, d := range r.donorsOn[host] {
		if d.left[host] > 0 && (richest == nil || d.total > richest.total) {
			richest = d
		}
	}
	return richest
}

// shrinks returns the shrinks that free the reserved slots, and leave the given bytes on each supervisor. It
// fails if a donor would be left with fewer slots than floor.
func (r *reclaim) shrinks(floor int, memoryLeft map[string]int64) (shrinks []shrink, ok bool) {
	for _, d := range r.donors {
		if d.total < d.Width().Total() {
			s, ok := r.widest(d, floor, memoryLeft)
			if !ok {
				return nil, false
			}
			shrinks = append(shrinks, s)
		}
	}
	return shrinks, true
}

// widest returns the most that a donor can make of the slots that it has left, if that is at least floor.
func (r *reclaim) widest(d *donor, floor int, memoryLeft map[string]int64) (shrink, bool) {
	var room []scheduler.Supervisor
	for _, s := range r.candidates(&d.Submission, nil) {
		s.Free, s.Memory = d.left[r.s.Supervisors[s.Name].Host], max(0, s.Memory-memoryLeft[s.Name])
		if s.Free > 0 {
			room = append(room, s)
		}
	}
	for _, width := range widthsUpTo(d.Width()) {
		if n := width.Total(); n >= floor && n <= d.total {
			if p := r.anyPlacement(new(d.At(width)), room, true); p.Obstacle == "" {
				return shrink{d.Topology, width, p.Workers, memoryLeft}, true
			}
		}
	}
	return shrink{}, false
}
