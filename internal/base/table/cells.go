package table

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Count writes n with thousands separators.
func Count(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Counted writes n with a noun, which takes an s unless n is 1.
func Counted(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Duration writes d to three digits, in the unit that suits it.
func Duration(d time.Duration) string {
	if d.Round(time.Second) >= 100*time.Second {
		return d.Round(time.Second).String()
	}
	step := time.Duration(1)
	for d/step >= 1000 {
		step *= 10
	}
	d = d.Round(step)
	unit, name := time.Nanosecond, "ns"
	for _, next := range []string{"µs", "ms", "s"} {
		if d >= 1000*unit {
			unit, name = 1000*unit, next
		}
	}
	return strconv.FormatFloat(float64(d)/float64(unit), 'f', -1, 64) + " " + name
}

// Percent writes a fraction from 0 to 1, rounded down. It has two decimals, and more where it takes
// more to tell it from 0 or to show how far it is from 1.
func Percent(fraction float64) string {
	const most = 9
	if fraction >= 1 {
		return "100%"
	}
	for decimals := 2; ; decimals++ {
		whole := math.Pow10(decimals + 2)
		// The product can round either way: 0.29 is not to become 28.99%.
		units := math.Round(fraction * whole)
		if units/whole > fraction {
			units--
		}
		exact := units/whole == fraction
		if exact || decimals == most || (units > 0 && units < whole-1) {
			text := strconv.FormatFloat(units/(whole/100), 'f', decimals, 64)
			return strings.TrimSuffix(strings.TrimRight(text, "0"), ".") + "%"
		}
	}
}

// Safe returns text on one line, with whatever could steer a terminal or hide there written as Go
// would escape it.
func Safe(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}

// SafeLines is [Safe] for a text whose lines are kept. All but the first get the indent, so none can
// pass for a line of the program's own.
func SafeLines(text, indent string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Safe(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n"+indent)
}
