// Package seeded gives the property tests of a package that imports it a fixed seed, so that a run
// can be repeated. To explore further, give another in RAPID_SEED, or 0 for a random one.
package seeded

import (
	"flag"
	"os"

	_ "pgregory.net/rapid" // which defines the flag
)

func init() {
	if os.Getenv("RAPID_SEED") != "" {
		return
	}
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
