package tuning

import (
	"cmp"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/gale-stream/gale/internal/base/cgroup"
)

const (
	// defaultPercent is Go's GOGC, and leastHeap the size below which it does not collect at that setting.
	defaultPercent = 100
	leastHeap      = 4 << 20

	// The headroom is how much more the heap may grow between collections than Go would let it. It is what the process
	// allocates in headroomTime, within these bounds, and at most one part in headroomParts of the memory.
	leastHeadroom, mostHeadroom = 32 << 20, 256 << 20
	headroomTime                = 500 * time.Millisecond
	headroomParts               = 16
)

// collector governs GOGC.
//
// A topology's live heap is often a few megabytes, while its sources and NATS allocate for each tuple. By default
// the collector would then run hundreds of times a second, and scan all state and batches each time.
type collector struct {
	headroom, most int64
	// allocated is all that the process had allocated at the latest look.
	allocated int64
	// set is the latest setting, or 0 if the setting is the program's.
	set int
}

// takeCollector takes charge of GOGC if that and the memory limit are at Go's defaults.
func takeCollector() collector {
	if os.Getenv("GOGC") != "" {
		return collector{}
	}
	most := min(mostHeadroom, cmp.Or(cgroup.Memory(os.DirFS("/")), math.MaxInt64)/headroomParts)
	return collector{headroom: min(leastHeadroom, most), most: most, allocated: read(allocatedBytes), set: defaultPercent}
}

const allocatedBytes = "/gc/heap/allocs:bytes"

// observe takes all that has been allocated, a span after the latest look. The headroom moves by factors of two, since
// each change of the setting stops the world.
func (c *collector) observe(allocated int64, span time.Duration) {
	needed := int64(float64(allocated-c.allocated) * headroomTime.Seconds() / max(span, lookEvery).Seconds())
	for c.allocated = allocated; c.headroom < min(needed, c.most); {
		c.headroom = min(2*c.headroom, c.most)
	}
	if needed < c.headroom/4 {
		c.headroom = min(max(c.headroom/2, leastHeadroom), c.most)
	}
}

// wanted returns the setting for a collector that has so many bytes to keep or scan.
func (c *collector) wanted(kept int64) int {
	return defaultPercent + int(defaultPercent*c.headroom/max(kept, leastHeap))
}

func (c *collector) fit() {
	if read("/gc/gomemlimit:bytes") != math.MaxInt64 {
		c.release()
	}
	kept := read("/gc/heap/live:bytes") + read("/gc/scan/stack:bytes") + read("/gc/scan/globals:bytes")
	if n := c.wanted(kept); c.held() && n != c.set {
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
