package advisor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

const (
	// A size is chosen for its slots to be busy for the fraction usualBusy of the time, and is too small
	// beyond tooBusy.
	usualBusy, tooBusy = 0.85, 0.95
	// A task holds no slot while it is idle, so tasks are kept less busy than slots, by this factor.
	taskSlack = 0.8
	// A change must promise at least this factor more.
	worthwhile = 1.05
)

// Slots are kept less and less busy, by the factor lessBusy and down to leastBusy, until queues are short enough
// for the deadlines.
const lessBusy, leastBusy = 0.97, 0.1

// sizing is the size for a rate.
type sizing struct {
	Size
	// shortfall is empty if the size carries the rate within the deadlines. Otherwise the size is as large as
	// helps, and shortfall says what is in the way.
	shortfall string
	// plan is nil until the size has been placed.
	plan *Plan
}

// size returns the least size within some limits that carries a rate within the deadlines.
func (m *model) size(rate float64, within Limits) sizing {
	reach, shortfall := m.reach(rate, within)
	first := m.draft(reach, usualBusy, within)
	if reach*m.slotWork > tooBusy*float64(first.Total()) {
		shortfall = m.whyNoSlots(first, within)
	}
	if shortfall != "" {
		return sizing{Size: first, shortfall: shortfall}
	}
	if m.hopeless() {
		return sizing{Size: first, shortfall: hopelessCalls}
	}
	best, largest, shortest := first, first, time.Duration(0)
	for busy := usualBusy; busy > leastBusy*lessBusy; busy *= lessBusy {
		largest = m.draft(rate, busy, within)
		delay, late := m.tail(largest, rate)
		if !late {
			return sizing{Size: largest}
		}
		if shortest == 0 || delay < shortest*9/10 {
			best, shortest = largest, delay
		}
	}
	if rate*m.slotWork > leastBusy*float64(largest.Total()) { // it gets all that a lower rate might
		best = largest
	}
	return sizing{Size: best, shortfall: m.whyLate(largest, rate, within)}
}

const hopelessCalls = "even with short queues, the calls take too much of the deadline; speed them up, or lengthen the deadline"

// whyLate says why the largest size that was tried for a rate breaks a deadline.
func (m *model) whyLate(size Size, rate float64, within Limits) string {
	roomy := size
	roomy.Slots = spec.MaxScaledSlots
	if _, late := m.tail(roomy, rate); !late {
		return "its tuples wait too long for a slot, and " + m.whyNoSlots(size, within)
	}
	for i := range m.parts {
		if n := size.Parallelism[i]; n == within.Tasks[i].Max && rate > halfBusy*m.parts[i].capacity(n) {
			return "its tuples wait too long for " + m.job.Components[i].Name + ", and " + within.Tasks[i].Why
		}
	}
	return hopelessCalls
}

// hopeless reports whether a root that never waits still breaks a deadline.
func (m *model) hopeless() bool {
	_, late := m.tail(m.present, 0)
	return late
}

// reach returns as much of a rate as any number of slots could carry, and why that is too little, if it is.
func (m *model) reach(rate float64, within Limits) (reach float64, shortfall string) {
	least := rate / tooBusy
	for i := range m.parts {
		p, limit, name := &m.parts[i], within.Tasks[i], m.job.Components[i].Name
		capacity := p.capacity(limit.Clamp(p.useful()))
		switch {
		case capacity >= least:
			continue
		case p.useful() <= limit.Max && p.hottest.Share > 0:
			shortfall = fmt.Sprintf("the key %s alone is too much for one task of %s; spread it with topology.PartialKey", p.hottest.Quoted(), name)
		default:
			shortfall = name + " is too slow, and " + limit.Why
		}
		least = capacity
	}
	return min(rate, least), shortfall
}

// whyNoSlots says why a size that has all the slots that it can get has no more.
func (m *model) whyNoSlots(size Size, within Limits) string {
	if size.Total()+size.Workers > within.Slots.Max {
		return fmt.Sprintf("its slots are bounded at %d; allow more with 'gale autoscale %s MIN-MAX'", within.Slots.Max, m.Name)
	}
	return "the supervisors have too few slots free; add supervisors"
}

// draft returns the size within some limits at which a rate keeps the slots busy for a fraction of the time.
func (m *model) draft(rate, busy float64, within Limits) Size {
	size := m.width(within.Slots.Clamp(wholeNumber(rate*m.slotWork/busy)), within)
	rate = min(rate, float64(size.Total())/m.slotWork) // more tasks would only wait for slots
	for i := range m.parts {
		p, n := &m.parts[i], m.present.Parallelism[i]
		if p.work > 0 {
			n = p.tasksFor(rate / (taskSlack * busy))
		}
		if p.holdsSlot && rate*p.work > 0.25 && n < p.useful() { // so that each worker can have the same
			n += (size.Workers - n%size.Workers) % size.Workers
		}
		n = within.Tasks[i].Clamp(n)
		if beside := m.job.Components[i].Beside; beside != "" {
			n = size.Parallelism[slices.IndexFunc(m.job.Components, func(c scheduler.Component) bool { return c.Name == beside })]
		}
		size.Parallelism = append(size.Parallelism, n)
	}
	return size
}

// width returns the fewest workers that have so many slots between them, or else as many slots as there is room
// for. It adds workers only for a tenth more slots.
func (m *model) width(slots int, within Limits) Size {
	var best Size
	most := min(len(m.room), within.Slots.Max, spec.MaxWorkers)
	for most > 0 && m.room[most-1] < 1 {
		most--
	}
	consider := func(workers int) {
		size := Size{Workers: workers, Slots: min((slots+workers-1)/workers, within.Slots.Max/workers, m.room[workers-1])}
		if 10*size.Total() > 11*best.Total() || best.Total() < within.Slots.Min && size.Total() > best.Total() {
			best = size
		}
	}
	fewest := min(max(within.Workers, 1), most)
	for workers := max(fewest, 1); workers <= most && best.Total() < slots; workers++ {
		consider(workers)
	}
	for workers := fewest - 1; workers > 0 && best.Total() < within.Slots.Min; workers-- {
		consider(workers)
	}
	has := m.present.Total()
	if best.Total() == 0 || best.Total() == has || best.Total() < min(slots, has) && has <= within.Slots.Max {
		return Size{Workers: m.present.Workers, Slots: m.present.Slots}
	}
	return best
}

// place is size, with a placement. Tasks do not divide evenly, and classes differ, so it enlarges a size that
// the scheduler can make too little of. If the scheduler finds no place at all, the size is the present one.
func (m *model) place(rate float64, within Limits) sizing {
	const tries = 3
	var best sizing
	for try, asked := 0, rate; try < tries; try++ {
		z := m.size(asked, within)
		if try > 0 && z.Equal(best.Size) {
			break
		}
		var err error
		if z.plan, err = m.plan(z.Size); err != nil && try == 0 {
			return sizing{Size: m.present, shortfall: err.Error()}
		}
		if try > 0 && (err != nil || z.plan.PerSecond < worthwhile*best.plan.PerSecond) {
			break
		}
		best = sizing{Size: z.Size, shortfall: best.shortfall, plan: z.plan}
		if try == 0 {
			best.shortfall = z.shortfall
		}
		if z.shortfall != "" || z.plan.PerSecond == 0 || z.plan.PerSecond >= rate/tooBusy {
			break
		}
		asked *= min(rate/usualBusy/z.plan.PerSecond, 2)
	}
	if best.plan.PerSecond > 0 && best.plan.PerSecond < rate {
		best.shortfall = cmp.Or(best.shortfall, "no placement on these supervisors carries the rate; add supervisors that suit its busiest components")
	}
	return best
}
