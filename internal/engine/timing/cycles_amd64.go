package timing

const countsCycles = true

// cycles reads the time-stamp counter.
func cycles() uint64
