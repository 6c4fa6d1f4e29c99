package table

import (
	"math"
	"strconv"
	"time"
)

// Figure writes a number that is not negative to three digits, or as a whole number if it has more.
func Figure(x float64) string {
	if x >= 99.95 && x < math.MaxInt64 {
		return Count(uint64(math.Round(x)))
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}

// Fraction writes a fraction, which may be over 1, to a tenth of a percent.
func Fraction(fraction float64) string { return strconv.FormatFloat(100*fraction, 'f', 1, 64) + "%" }

// Seconds is [Duration] for a number of seconds.
func Seconds(s float64) string {
	if s == 0 {
		return "0"
	}
	return Duration(time.Duration(min(s, 9e9) * float64(time.Second)))
}
