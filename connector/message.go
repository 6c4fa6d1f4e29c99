package connector

import "strconv"

// The headers of a message that is sent to a broker.
const (
	LevelHeader = "Gale-Level"
	IDHeader    = "Gale-Id"
)

// FormatLevel formats a level as the value of [LevelHeader].
func FormatLevel(level float64) string { return strconv.FormatFloat(level, 'f', -1, 64) }
