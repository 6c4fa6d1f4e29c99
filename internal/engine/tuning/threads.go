package tuning

import (
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/spec"
)

const (
	// spareThreads are for a reader of NATS and a timer.
	spareThreads = 2
	// patientDeadline is the shortest against which a few waits for preemption do not count.
	patientDeadline = 500 * time.Millisecond
	// sheddingDeadline is the shortest against which one such wait does not count under overload.
	sheddingDeadline = 40 * time.Millisecond

	// The cores count as saturated from one fraction of their time on, until it falls below the other.
	saturatedFrom, saturatedUntil = 0.75, 0.65
)

// demand is what some topologies ask of the threads.
type demand struct {
	executors int
	// impatient counts the topologies that are not [patient], and insistent those of them that cannot [makeDo].
	impatient, insistent int
}

// demandOf returns the demand of a topology's workers in this process. whole says that it has no others.
func demandOf(s *spec.Spec, executors int, whole bool) demand {
	switch {
	case patient(s):
		return demand{executors: executors}
	case whole && makeDo(s):
		return demand{executors: executors, impatient: 1}
	}
	return demand{executors: executors, impatient: 1, insistent: 1}
}

func (d *demand) add(other demand, times int) {
	d.executors += times * other.executors
	d.impatient += times * other.impatient
	d.insistent += times * other.insistent
}

// patient reports whether nothing in a topology depends on a prompt message or timer.
func patient(s *spec.Spec) bool {
	return !s.Ranked() && s.Timing != deadline.PerTuple && !slices.ContainsFunc(s.Components, func(c spec.Component) bool {
		return c.Source.Live || c.Source.Deadline > 0 && c.Source.Deadline < patientDeadline
	})
}

// makeDo reports whether an overloaded topology can do without spare threads. Go then polls sockets only every 10 ms,
// so no root may wait for one, or for a timer as close to its deadline as a margin is.
func makeDo(s *spec.Spec) bool {
	return !s.Ranked() && s.Timing != deadline.PerTuple && len(s.Applications) == 0 && !slices.ContainsFunc(s.Components, func(c spec.Component) bool {
		return c.Calls.Waits > 0 || c.Source.Port || c.Source.Margin > 0 || c.Source.Deadline > 0 && c.Source.Deadline < sheddingDeadline
	})
}

// threads governs GOMAXPROCS.
//
// With an executor on every P, a message or a timer waits about 10 ms for one to be preempted. So the
// process gets spare threads. But while the cores are saturated, those only make the kernel switch
// between them, which costs a sixth of the throughput. Topologies that can bear the wait then do without.
type threads struct {
	// cores is Go's default, and set the latest setting. Both are 0 if the setting is the program's.
	cores, set            int
	saturated, overloaded bool
}

// takeThreads takes charge of GOMAXPROCS if that is at Go's default.
func takeThreads() threads {
	if os.Getenv("GOMAXPROCS") != "" {
		return threads{}
	}
	found := runtime.GOMAXPROCS(0)
	runtime.SetDefaultGOMAXPROCS() // Go has no other way to tell its default
	if runtime.GOMAXPROCS(0) != found {
		runtime.GOMAXPROCS(found)
		return threads{}
	}
	return threads{cores: found, set: found}
}

// held reports whether t is still in charge. It gives way for good once the program has changed the setting.
func (t *threads) held() bool {
	if runtime.GOMAXPROCS(0) != t.set {
		*t = threads{}
	}
	return t.set != 0
}

// observe takes the processor time that was used in a span.
func (t *threads) observe(used, span time.Duration) {
	busy, cores := used.Seconds()/span.Seconds(), float64(t.cores)
	t.saturated = busy >= saturatedFrom*cores || t.saturated && busy >= saturatedUntil*cores
}

func (t *threads) wanted(d demand) int {
	if t.saturated && d.impatient == 0 || t.overloaded && d.insistent == 0 {
		return max(t.cores, d.executors)
	}
	return max(t.cores, d.executors+spareThreads)
}

func (t *threads) fit(d demand) {
	if n := t.wanted(d); t.held() && n != t.set {
		runtime.GOMAXPROCS(n)
		t.set = n
	}
	crowded.Store(t.set != 0 && t.set < d.executors+spareThreads && d.impatient > 0)
}

func (t *threads) release() {
	if t.held() {
		runtime.SetDefaultGOMAXPROCS()
	}
	*t = threads{}
	crowded.Store(false)
}
