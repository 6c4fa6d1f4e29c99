package perfguard

import "math"

// PTuple is the performance tuple. It travels with a tuple, and says what level is still required of it. A new
// root has Level 1.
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

// SuccessConfirm is the performance bolt's answer to a call whose tuples may be sent on.
type SuccessConfirm struct {
	// Next is the PTuple of the emitted tuples.
	Next PTuple
}

// RejectNotification tells a supervisor of calls whose results were discarded.
type RejectNotification struct {
	// Component and Task identify the task that made the calls.
	Component string
	Task      int
	// Calls is the number of calls that were rejected since the task's last notification.
	Calls uint64
	// Required and Achieved are the levels of the latest rejected call.
	Required, Achieved float64
}

// Judge is the performance bolt. It multiplies the tuple's level by what the call achieved, and confirms the
// call if the product is at least the guarantee. The caller must discard what a rejected call emitted.
func Judge(p PTuple, inner InnerPTuple) (confirm SuccessConfirm, confirmed bool) {
	p.Level *= inner.Achieved
	return SuccessConfirm{Next: p}, p.Level >= p.Guarantee
}
