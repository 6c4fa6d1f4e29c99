package advisor

import (
	"fmt"

	"github.com/gale-stream/gale/internal/base/table"
)

// giveBackIdle shrinks a topology that is pressed for another reason than its slots, and so is never calm enough
// for giveBack. It leaves twice what the topology could have used in the last minute, so that the pressure gets
// no worse.
func (d *decider) giveBackIdle() bool {
	const spare, saving = 2, 0.25
	latest := d.recent.last(Recall)
	if latest == nil || d.recent.last(steady).calm() || d.situation.Age < d.Memory.Keep {
		return false
	}
	demand := 0.0
	for _, l := range latest {
		demand = max(demand, l.Demand())
	}
	rate, usable := spare*demand*d.margin(), min(demand, d.capacity(d.present))
	least := Size{Workers: 1, Slots: wholeNumber(spare * usable * d.margin() * d.slotWork / usualBusy), Parallelism: make([]int, len(d.parts))}
	for i, n := range d.present.Parallelism {
		if d.parts[i].capacity(n) < rate {
			least.Parallelism[i] = n
		}
	}
	within := d.limits().atMost(d.present).atLeast(least)
	saves := func(z sizing) bool { return float64(z.Total()) <= (1-saving)*float64(d.present.Total()) }
	if !saves(d.size(rate, within)) {
		return false
	}
	z := d.place(rate, within)
	if !saves(z) {
		return false
	}
	d.Asks = Size{}
	return d.change(Shrink, z.Size, fmt.Sprintf("most of its slots are idle, at no more than %s roots a second", table.Figure(usable)))
}
