package gale_test

import (
	"fmt"
	"time"

	"github.com/gale-stream/gale"
)

func ExampleNewPercentiles() {
	p := gale.NewPercentiles([]time.Duration{4 * time.Second, time.Second, 3 * time.Second, 2 * time.Second})
	fmt.Println(p.P50, p.P99, gale.NewPercentiles(nil).Max)
	// Output: 2s 4s 0s
}
