package outcome_test

import (
	"fmt"

	"github.com/gale-stream/gale/outcome"
)

func ExampleLedger() {
	ledger := outcome.Ledger{Emitted: 100, Complete: 90, Late: 4, Shed: 1}
	for _, o := range []outcome.Outcome{outcome.Complete, outcome.Late, outcome.Shed} {
		fmt.Printf("%d %v: finished %t, on time %t\n", ledger.Count(o), o, o.Finished(), o.OnTime())
	}
	fmt.Println(ledger.InFlight(), "in flight")
	// Output:
	// 90 complete: finished true, on time true
	// 4 late: finished true, on time false
	// 1 shed: finished false, on time false
	// 5 in flight
}
