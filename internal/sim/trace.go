package sim

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTrace is the most lines that a trace may have.
const maxTrace = 10_000_000

func readTrace(path string) ([]time.Duration, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close() //nolint:errcheck // It was only read.
	times, err := parseTrace(in)
	if err != nil {
		return nil, fmt.Errorf("%s, %w", path, err)
	}
	return times, nil
}

// parseTrace reads a time from each line, and returns them in order, counted from the earliest.
// It skips empty lines, comments, and a heading with no digit in it.
func parseTrace(in io.Reader) (times []time.Duration, _ error) {
	lines, n := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop))), 1
	for ; lines.Scan(); n++ {
		text, _, _ := strings.Cut(lines.Text(), "#")
		text = strings.Trim(strings.TrimSpace(text), `"`)
		t, ok := parseTime(text)
		switch {
		case n > maxTrace:
			return nil, fmt.Errorf("line %d: a trace may have at most %d lines", n, maxTrace)
		case ok:
			times = append(times, t)
		case text != "" && (len(times) > 0 || strings.ContainsAny(text, "0123456789")):
			return nil, fmt.Errorf("line %d: %.40q is not a time; write seconds (1.5), a duration (1500ms) or a date and time (2026-01-02T15:04:05.5Z)", n, text)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", n, err)
	}
	if len(times) == 0 {
		return nil, fmt.Errorf("line %d: the trace ends with no time in it", n)
	}
	slices.Sort(times)
	for i, first := 0, times[0]; i < len(times); i++ {
		times[i] -= first
	}
	return times, nil
}

// parseTime returns a time that is not negative. A date counts from 1970.
func parseTime(text string) (time.Duration, bool) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		return time.Duration(seconds*float64(time.Second) + 0.5), seconds >= 0 && seconds < Never.Seconds()-1
	}
	if d, err := time.ParseDuration(text); err == nil {
		return d, d >= 0
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			since := t.Sub(time.Unix(0, 0))
			return since, since >= 0 && since < Never
		}
	}
	return 0, false
}
