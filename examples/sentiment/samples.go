package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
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
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxFile {
		return nil, fmt.Errorf("it is longer than %d MiB; learn from a part of it", maxFile>>20)
	}
	labels, number := map[string]bool{}, 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))) {
		number++
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		s, err := parseSample(line)
		switch {
		case err != nil:
			return nil, fmt.Errorf("line %d %w", number, err)
		case len(samples) == 0 && slices.Contains([]string{"label", "sentiment", "class", "score"}, s.label):
			continue
		}
		if labels[s.label] = true; len(labels) > maxLabels {
			return nil, fmt.Errorf("by line %d there are more than %d labels; the label must come last on its line", number, maxLabels)
		}
		samples = append(samples, s)
	}
	if err := checkColumns(samples, len(labels)); err != nil {
		return nil, err
	}
	return samples, nil
}

func parseSample(line string) (sample, error) {
	at := strings.LastIndexByte(line, '\t')
	switch {
	case len(line) > maxLine:
		return sample{}, fmt.Errorf("is longer than %d MiB", maxLine>>20)
	case !utf8.ValidString(line):
		return sample{}, errors.New("is not UTF-8; save the file as UTF-8")
	case at < 0:
		return sample{}, fmt.Errorf("is not a text, a tab and a label: %.60q", line)
	}
	label := strings.ToLower(strings.Trim(norm.NFKC.String(line[at+1:]), ` "`))
	return sample{text: strings.TrimSpace(line[:at]), label: label}, nil
}

// checkColumns refuses a file whose last column does not look like the labels of its first.
func checkColumns(samples []sample, labels int) error {
	texts := map[string]bool{}
	for _, s := range samples {
		if texts[s.text] = true; len(texts) == labels {
			break
		}
	}
	switch {
	case len(samples) > 0 && !slices.ContainsFunc(samples, func(s sample) bool { return !strings.Contains(s.text, "\t") }):
		return errors.New("it has more than two columns; keep only the text and the label")
	case labels < 2:
		return fmt.Errorf("it takes two labels to learn from, and there are %d", labels)
	case len(texts) < labels:
		return fmt.Errorf("it has %d labels and only %d different texts; the label must come last on its line", labels, len(texts))
	}
	return nil
}
