package tuning

import (
	"cmp"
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

	// The headroom is how much more the heap may grow between collections than Go would let it. It is within these
	// bounds, and at most one part in headroomParts of the memory.
	leastHeadroom, mostHeadroom = 32 << 20, 256 << 20
	headroomParts               = 16
	// It doubles while collections take more than one share of the processors' time, and halves while they take less than the other.
	dearShare, cheapShare = 0.04, 0.01
)

// collector governs GOGC.
//
// A topology's live heap is often a few megabytes, while its sources and NATS allocate for each tuple. By default
// the collector would then run hundreds of times a second, and scan all state and batches each time.
type collector struct {
	headroom, most int64
	spent          usage // as of the latest look
	// set is the latest setting, or 0 if the setting is the program's.
	set int
}

// takeCollector takes charge of GOGC if that and the memory limit are at Go's defaults.
func takeCollector() collector {
	if os.Getenv("GOGC") != "" {
		return collector{}
	}
	most := min(mostHeadroom, cmp.Or(cgroup.Memory(os.DirFS("/")), math.MaxInt64)/headroomParts)
	return collector{headroom: min(leastHeadroom, most), most: most, spent: readUsage(), set: defaultPercent}
}

// usage is the seconds of all processors up to the end of the latest collection, and the part that collections took.
type usage struct{ all, collecting float64 }

func readUsage() usage {
	samples := []metrics.Sample{{Name: "/cpu/classes/total:cpu-seconds"}, {Name: "/cpu/classes/gc/total:cpu-seconds"}}
	metrics.Read(samples)
	return usage{samples[0].Value.Float64(), samples[1].Value.Float64()}
}

// observe fits the headroom to the collections since the latest look.
func (c *collector) observe(spent usage) {
	switch all, collecting := spent.all-c.spent.all, spent.collecting-c.spent.collecting; {
	case collecting > dearShare*all:
		c.headroom = min(2*c.headroom, c.most)
	case collecting < cheapShare*all:
		c.headroom = min(max(c.headroom/2, leastHeadroom), c.most)
	}
	c.spent = spent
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
