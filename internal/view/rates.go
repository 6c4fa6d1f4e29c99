package view

import (
	"math"
	"strconv"

	"github.com/gale-stream/gale/internal/table"
)

// Rate writes a positive number of events a second to at least three digits.
func Rate(perSecond float64) string {
	if perSecond >= 99.95 && perSecond < 1e18 {
		return table.Count(uint64(math.Round(perSecond)))
	}
	return strconv.FormatFloat(perSecond, 'g', 3, 64)
}
