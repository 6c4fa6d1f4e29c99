package link

import "time"

// Receipts take one frame every receiptGap, after a burst of receiptBurst. A frame costs NATS about as much as a
// hundred quick calls, and with a steady trickle of tuples, half of all frames would be receipts.
const (
	receiptGap   = time.Millisecond
	receiptBurst = 16
)

// A pace is a token bucket for frames of receipts. The zero value is full.
type pace struct {
	// spent is the time up to which its tokens have been used.
	spent time.Time
}

// reserve takes a token, and returns how long it is until that one is due.
func (p *pace) reserve(now time.Time) time.Duration {
	if full := now.Add(-receiptBurst * receiptGap); p.spent.Before(full) {
		p.spent = full
	}
	p.spent = p.spent.Add(receiptGap)
	return max(p.spent.Sub(now), 0)
}
