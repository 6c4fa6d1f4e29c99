package perfguard

import "math"

// PTuple travels with a tuple and says what level is still required of it.
type PTuple struct {
	// Guarantee is the least level that the root may end with.
	Guarantee float64
	// Level is the product of what the bolts on the tuple's path have achieved so far.
	Level float64
}

// Required returns the least level that the next bolt must achieve. Each loss raises it, so that
// several small ones cannot add up to less than the guarantee.
func (p PTuple) Required() float64 {
	if p.Guarantee == 0 {
		return 0
	}
	required := p.Guarantee / p.Level
	if p.Level*required < p.Guarantee { // the division rounded down
		required = math.Nextafter(required, 2)
	}
	return required
}

// InnerPTuple is a bolt's report to its performance bolt.
type InnerPTuple struct {
	// Achieved is the fraction of the call's work that was done.
	Achieved float64
}

// SuccessConfirm releases what a call emitted.
type SuccessConfirm struct {
	// Next is the PTuple of the emitted tuples.
	Next PTuple
}

// RejectNotification tells a supervisor of calls whose results were discarded.
type RejectNotification struct {
	Component string
	Task      int
	// Calls is how many were rejected since the task's last notification.
	Calls uint64
	// Required and Achieved are those of the latest.
	Required, Achieved float64
}

// Judge is the performance bolt. It confirms a call if the tuple's level stays at its guarantee
// or above.
func Judge(p PTuple, inner InnerPTuple) (confirm SuccessConfirm, confirmed bool) {
	p.Level *= inner.Achieved
	return SuccessConfirm{Next: p}, p.Level >= p.Guarantee
}
