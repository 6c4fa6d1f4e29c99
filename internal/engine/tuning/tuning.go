// Package tuning fits the Go runtime to the topologies that a process runs: the number of its threads, and the pace of
// its collector. It leaves alone whichever of the two the program or its environment has set.
package tuning

import (
	"runtime"
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/spec"
)

const lookEvery = 100 * time.Millisecond

// process is the tuning of this process, which all its runs share.
var process struct {
	sync.Mutex
	runs int
	// The rest is set while there are runs.
	demand    demand
	threads   threads
	collector collector
	stop      chan struct{}
}

// Apply tunes the runtime for a topology that has so many workers in this process, each with so many executors, until
// undo is called. Runs may overlap, and the last to end puts the runtime back as it was.
func Apply(s *spec.Spec, workers, slots int) (undo func()) {
	p, d := &process, demandOf(s, workers*slots, workers >= s.Workers)
	p.Lock()
	defer p.Unlock()
	if p.runs++; p.runs == 1 {
		p.threads, p.collector, p.stop = takeThreads(), takeCollector(), make(chan struct{})
		go follow(p.stop)
	}
	p.demand.add(d, 1)
	p.threads.fit(p.demand)
	p.collector.fit()

	return sync.OnceFunc(func() {
		p.Lock()
		defer p.Unlock()
		p.demand.add(d, -1)
		if p.runs--; p.runs == 0 {
			close(p.stop)
			p.threads.release()
			p.collector.release()
		}
	})
}

// Cores returns how many CPUs the process may keep busy: the machine's, within its CPU quota and the program's own
// GOMAXPROCS. Threads that [Apply] has added do not count.
func Cores() int {
	p := &process
	p.Lock()
	defer p.Unlock()
	if p.threads.held() {
		return p.threads.cores
	}
	return min(runtime.NumCPU(), runtime.GOMAXPROCS(0))
}

// follow keeps the settings fit for the load and the heap.
func follow(stop <-chan struct{}) {
	p, looks := &process, time.NewTicker(lookEvery)
	defer looks.Stop()
	for at, used := time.Now(), processorTime(); ; {
		select {
		case <-stop:
			return
		case <-looks.C:
		}
		now, total := time.Now(), processorTime()
		p.Lock()
		p.threads.observe(total-used, now.Sub(at))
		p.threads.overloaded = overloaded.Swap(false)
		p.threads.fit(p.demand)
		p.collector.observe(readUsage())
		p.collector.fit()
		p.Unlock()
		at, used = now, total
	}
}
