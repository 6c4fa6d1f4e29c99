package perfguard_test

import (
	"fmt"

	"github.com/gale-stream/gale/perfguard"
)

// Each loss raises what is required of the next bolt. Eq. 1 of the paper forgets earlier losses,
// and would pass all three, at 94.1%.
func ExampleJudge() {
	p := perfguard.PTuple{Guarantee: 0.95, Level: 1}
	for range 3 {
		confirm, confirmed := perfguard.Judge(p, perfguard.InnerPTuple{Achieved: 0.98})
		fmt.Printf("required %.2f%%, confirmed %v\n", 100*p.Required(), confirmed)
		p = confirm.Next
	}
	// Output:
	// required 95.00%, confirmed true
	// required 96.94%, confirmed true
	// required 98.92%, confirmed false
}

func ExampleTally() {
	var roots perfguard.Tally
	roots.Add(1, 90)  // complete
	roots.Add(0.8, 5) // partial
	roots.Add(0, 5)   // missed
	fmt.Printf("level %.2f, meets 95%%: %v\n", roots.Bound(), perfguard.Meets(roots.Bound(), 0.95))

	roots.Uncounted = true // the spout has lost further records, and cannot say how many
	fmt.Printf("level %.2f\n", roots.Bound())
	// Output:
	// level 0.94, meets 95%: false
	// level 0.00
}

// A bad epoch withholds its own count. The running total covers both epochs, and still meets the guarantee.
func ExampleStore() {
	store := perfguard.Store[string]{Sources: []perfguard.Source{{Guarantee: 0.95}}}
	store.Hold(1, perfguard.Result[string]{Value: "count of epoch 1", From: 1, Level: 1})
	store.Hold(2, perfguard.Result[string]{Value: "count of epoch 2", From: 2, Level: 1})
	store.Hold(2, perfguard.Result[string]{Value: "running total", From: 1, Level: 1})

	settle := func(epoch, complete, missed uint64) {
		var report perfguard.Report
		report.Roots.Add(1, complete)
		report.Roots.Add(0, missed)
		store.Sources[0].Settle(epoch, report, perfguard.Damage{}, 0)
		for _, r := range store.Take(epoch) {
			fmt.Printf("%s: level %.2f, released %v\n", r.Value, r.Level, r.Met)
		}
	}
	settle(1, 100, 0)
	settle(2, 92, 8)
	// Output:
	// count of epoch 1: level 1.00, released true
	// count of epoch 2: level 0.92, released false
	// running total: level 0.96, released true
}
