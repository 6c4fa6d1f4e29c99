package faults

import (
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/control"
)

// longestLie is in how many lists in a row a job may be called healthy while a pipeline writes nothing.
const longestLie = 30

// verdicts follows what the lists, which come once a second, say of the job's health.
type verdicts struct {
	// changes holds each verdict of a version that has started, unless the one before had the same word and time.
	changes []control.Health
	// rows is how many each pipeline had written at the latest list, and lies counts the lists since that grew.
	rows, lies [2]int
	// wrong describes the first verdict that was false.
	wrong string
}

func (v *verdicts) note(all []control.Status, outsides []*outside) {
	i := slices.IndexFunc(all, func(s control.Status) bool { return !s.State.Ended() && !s.Started.IsZero() })
	if i < 0 {
		return
	}
	h := all[i].Health
	if n := len(v.changes); n == 0 || v.changes[n-1].Verdict != h.Verdict || !v.changes[n-1].Since.Equal(h.Since) {
		v.changes = append(v.changes, h)
	}
	for i, o := range outsides {
		o.with(func(r *Record) {
			v.lies[i]++
			if h.Verdict != control.VerdictHealthy || len(r.Rows) > v.rows[i] || o.closed {
				v.rows[i], v.lies[i] = len(r.Rows), 0
			}
		})
		if v.lies[i] == longestLie && v.wrong == "" {
			v.wrong = fmt.Sprintf("the job is called healthy (%s), and pipeline %s has written nothing for %d s", h.Reason, o.Name, longestLie)
		}
	}
}

// clear returns what does not happen to the verdict now that all faults have passed, or "". A job may miss its
// guarantee by its own nature, but nothing else may stay wrong with it.
func (r *run) clear() (stuck string) {
	if !r.awaitAll(func(s control.Status) bool {
		v := s.Health.Verdict
		return s.State.Ended() || v == control.VerdictHealthy || !s.Health.Clearing &&
			(v == control.VerdictBelowGuarantee || v == control.VerdictWithholding)
	}) {
		return "the verdict does not clear"
	}
	return ""
}
