package stats

// Skew says how evenly the recent calls of a keyed component were spread over its tasks. Its counts decay with age.
type Skew struct {
	// Busiest counts the calls of the task that had most, and All those of all tasks.
	Busiest float64 `json:"busiest"`
	All     float64 `json:"all"`
}

// Plus returns the skew of the tasks of both.
func (s Skew) Plus(other Skew) Skew {
	return Skew{Busiest: max(s.Busiest, other.Busiest), All: s.All + other.All}
}
