// Package outcome names the ways in which a root can end, and counts them. A root is a tuple that a spout
// emitted, with all the tuples that derive from it.
package outcome

import (
	"fmt"
	"slices"
)

// Outcome is how a root ended. Every root gets exactly one.
type Outcome uint8

// The outcomes. All but the first three have level 0.
const (
	Complete Outcome = iota // on time, at level 1
	Partial                 // on time, at the guarantee or above
	Late                    // from a waiting source, and finished after its deadline
	Rejected                // a bolt did not reach the required level
	Expired                 // the deadline passed, or could no longer be met
	Shed                    // dropped at the spout, because it could not have finished in time
	Failed                  // a bolt returned an error, panicked or hung
	Lost                    // a worker that held it died
)

var outcomeNames = []string{"complete", "partial", "late", "rejected", "expired", "shed", "failed", "lost"}

// String returns the outcome's name in lower case.
func (o Outcome) String() string {
	if int(o) < len(outcomeNames) {
		return outcomeNames[o]
	}
	return fmt.Sprintf("outcome(%d)", uint8(o))
}

// OnTime reports whether the root met its deadline and its guarantee.
func (o Outcome) OnTime() bool { return o <= Partial }

// Finished reports whether all the root's tuples were processed and confirmed, on time or not.
func (o Outcome) Finished() bool { return o <= Late }

// MarshalText returns the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads an outcome's name.
func (o *Outcome) UnmarshalText(text []byte) error {
	i := slices.Index(outcomeNames, string(text))
	if i < 0 {
		return fmt.Errorf("%.40q is not an outcome", text)
	}
	*o = Outcome(i)
	return nil
}
