package connector

import (
	"encoding/json"
	"strconv"
)

// The headers of a message that is sent to a broker.
const (
	LevelHeader = "Gale-Level"
	IDHeader    = "Gale-Id"
)

// FormatLevel returns the value of [LevelHeader].
func FormatLevel(level float64) string { return strconv.FormatFloat(level, 'f', -1, 64) }

// Encode returns encode of v or, if that is nil, v as JSON.
func Encode[T any](encode func(T) ([]byte, error), v T) ([]byte, error) {
	if encode == nil {
		return json.Marshal(v)
	}
	return encode(v)
}
