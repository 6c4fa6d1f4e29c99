// Package wake tells a goroutine that there is something for it to look at.
package wake

// Signal is received from once, however often it has been raised since it was last received from.
type Signal chan struct{}

// NewSignal returns a signal that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
