package program

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Await waits until done, which runs on the test's goroutine, and logs how long that took.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	const least, most = 50 * time.Millisecond, 250 * time.Millisecond
	began := time.Now()
	for asked := began; !done(); asked = time.Now() {
		require.Less(t, time.Since(began), Patience, "waiting until %s", what)
		// Some questions start a process, and asking them must not take the CPU from what is awaited.
		time.Sleep(min(least+4*time.Since(asked), most))
	}
	t.Logf("%s after %v", what, time.Since(began).Round(time.Millisecond))
}
