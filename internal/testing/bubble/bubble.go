// Package bubble runs tests that use NATS or raft on the fake clock of [synctest].
package bubble

import (
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

// linger outlasts every sleep that the NATS server and raft leave behind when they stop.
const linger = time.Hour

// Test runs f in a bubble, as [synctest.Test] does. Once f's cleanups have run, it lets time pass, so
// that goroutines which only sleep come to their end. Servers in the bubble must have no listener.
//
// Neither t nor a parent of it may be parallel, and nothing else in the process may be using NATS:
// nats.go keeps its timers in a global pool, and a bubble's timer works in no other place.
func Test(t *testing.T, f func(t *testing.T)) {
	t.Helper()
	// With no waiting left in a test, the collector would take a third of its time.
	defer debug.SetGCPercent(debug.SetGCPercent(600))
	emptyPools()
	defer emptyPools()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(linger) })
		f(t)
	})
}

// emptyPools empties every [sync.Pool]. What a pool holds survives one collection.
func emptyPools() {
	runtime.GC()
	runtime.GC()
}
