package tuning

import (
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"

	"github.com/gale-stream/gale/internal/base/cgroup"
)

const (
	// defaultPercent is Go's GOGC, and leastHeap the size below which it does not collect at that setting.
	defaultPercent = 100
	leastHeap      = 4 << 20

	// headroom is how much more the heap may grow between collections than Go would let it, unless that is more than
	// one part in headroomParts of a cgroup's memory.
	headroom      = 32 << 20
	headroomParts = 16
)

// collector governs GOGC.
//
// A topology's live heap is often a few megabytes, while its sources and NATS allocate for each tuple. By default
// the collector would then run hundreds of times a second, and scan all batches in flight each time.
type collector struct {
	headroom int64
	// set is the latest setting, or 0 if the setting is the program's.
	set int
}

// takeCollector takes charge of GOGC if that and the memory limit are at Go's defaults.
func takeCollector() collector {
	if os.Getenv("GOGC") != "" {
		return collector{}
	}
	return collector{headroom: min(headroom, cgroup.Memory(os.DirFS("/"), math.MaxInt64)/headroomParts), set: defaultPercent}
}

// wanted returns the setting for a live heap of so many bytes.
func (c *collector) wanted(live int64) int {
	return defaultPercent + int(defaultPercent*c.headroom/max(live, leastHeap))
}

func (c *collector) fit() {
	if read("/gc/gomemlimit:bytes") != math.MaxInt64 {
		c.release()
	}
	if n := c.wanted(read("/gc/heap/live:bytes")); c.held() && n != c.set {
		debug.SetGCPercent(n)
		c.set = n
	}
}

// held reports whether c is still in charge. It gives way for good once the program has changed the setting.
func (c *collector) held() bool {
	if read("/gc/gogc:percent") != int64(c.set) {
		c.set = 0
	}
	return c.set != 0
}

func (c *collector) release() {
	if c.held() {
		debug.SetGCPercent(defaultPercent)
	}
	c.set = 0
}

func read(metric string) int64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
