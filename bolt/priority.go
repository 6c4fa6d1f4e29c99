package bolt

// Priority returns that of the tuple's root, which all that the call emits has too. It is 0 in Tick
// and EndEpoch, and for what they emitted.
func (c *Call[Out]) Priority() int { return int(c.scope().Header.Priority) }
