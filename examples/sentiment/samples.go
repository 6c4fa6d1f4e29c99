package main

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// builtIn is a few made-up, model-labelled reviews.
//
//go:embed reviews.tsv
var builtIn string

const (
	maxLine   = 1 << 20
	maxFile   = 64 << 20
	maxLabels = 32
)

// sample is a text with its label.
type sample struct{ text, label string }

func loadSamples(path string) ([]sample, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	samples, err := readSamples(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return samples, nil
}

// readSamples reads lines of a text, a tab and a label. Quotes are part of the text. Blank lines
// and a header are skipped.
func readSamples(r io.Reader) (samples []sample, err error) {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	lines.Buffer(nil, maxLine)
	labels, size, number := map[string]bool{}, 0, 0
	for lines.Scan() {
		number++
		if size += len(lines.Bytes()) + 1; size > maxFile {
			return nil, fmt.Errorf("it is longer than %d MiB; learn from a part of it", maxFile>>20)
		}
		line := strings.TrimSpace(lines.Text())
		if line == "" {
			continue
		}
		s, ok := parseSample(line)
		switch {
		case !ok:
			return nil, fmt.Errorf("line %d is not a text, a tab and a label: %.60q", number, line)
		case len(samples) == 0 && slices.Contains([]string{"label", "sentiment", "class", "score"}, s.label):
			continue
		}
		if labels[s.label] = true; len(labels) > maxLabels {
			return nil, fmt.Errorf("by line %d there are more than %d labels; the label must come last on its line", number, maxLabels)
		}
		samples = append(samples, s)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than %d MiB", number+1, maxLine>>20)
	case err != nil:
		return nil, err
	case len(labels) < 2:
		return nil, fmt.Errorf("it takes two labels to learn from, and there are %d", len(labels))
	}
	return samples, nil
}

func parseSample(line string) (s sample, ok bool) {
	at := strings.LastIndexByte(line, '\t')
	if at < 0 || strings.ContainsRune(line, '\r') {
		return s, false
	}
	return sample{text: strings.TrimSpace(line[:at]), label: strings.ToLower(strings.Trim(line[at+1:], " \u00a0\""))}, true
}
