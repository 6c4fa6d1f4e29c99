package bolt

// IsHedge reports whether this call is a hedge: a further call on a tuple, made under topology.Hedge because the
// first is slow. A hedge does best if it asks another replica than the first call did.
func (c *Call[Out]) IsHedge() bool { return c.scope().Hedge }
