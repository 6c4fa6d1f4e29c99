package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/gale-stream/gale/spout/filespout"
)

// builtIn is a few made-up, model-labelled reviews.
//
//go:embed reviews.tsv
var builtIn string

const (
	maxFile   = 64 << 20
	maxLabels = 32
)

// sample is a text with its label.
type sample struct{ text, label string }

// sampleRow is a sample as a table has it.
type sampleRow struct {
	Text  string `csv:"text|review|sentence|comment|tweet|message"`
	Label string `csv:"label|sentiment|class|score"`
}

// formats are tried in turn, until one finds its header or needs none. Between tabs, quotes are part of the text.
var formats = []filespout.CSV{
	{Separator: '\t', NoQuotes: true},
	{},
	{Separator: '\t', NoQuotes: true, Columns: []string{"text", "label"}},
}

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

// readSamples reads a table with a header, or lines of a text, a tab and a label.
func readSamples(r io.Reader) (samples []sample, err error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFile+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxFile {
		return nil, errTooLong
	}
	for _, format := range formats {
		if samples, err = readTable(data, format); !errors.Is(err, filespout.ErrNoHeader) {
			break
		}
	}
	return samples, err
}

var errTooLong = fmt.Errorf("it is longer than %d MiB; learn from a part of it", maxFile>>20)

func readTable(data []byte, format filespout.CSV) (samples []sample, err error) {
	labels, size := map[string]bool{}, 0
	for r, err := range filespout.ReadCSV[sampleRow](bytes.NewReader(data), format) {
		if err != nil && format.Columns != nil {
			return nil, fmt.Errorf("%w; with no header like text,label each line must be a text, a tab and a label", err)
		} else if err != nil {
			return nil, err
		}
		s := sample{text: strings.TrimSpace(r.Text), label: plain(r.Label)}
		size += len(r.Text) + len(r.Label)
		switch {
		case size > maxFile: // once it is unpacked
			return nil, errTooLong
		case s.text == "", isTotal(plain(s.text)), isTotal(s.label):
			continue
		case len(samples) == 0 && slices.Contains([]string{"label", "sentiment", "class", "score"}, s.label):
			continue // a header with an unusual name for the text
		case s.label == "":
			return nil, fmt.Errorf("the text %.60q has no label", s.text)
		}
		if labels[s.label] = true; len(labels) > maxLabels {
			return nil, fmt.Errorf("there are more than %d labels; with no header, the label must come last on its line", maxLabels)
		}
		samples = append(samples, s)
	}
	if err := checkColumns(samples, len(labels)); err != nil {
		return nil, err
	}
	return samples, nil
}

func plain(field string) string {
	return strings.ToLower(strings.TrimRight(strings.Trim(norm.NFKC.String(field), ` "`), ".:"))
}

// isTotal reports whether a field names the row of sums under a spreadsheet.
func isTotal(field string) bool {
	return slices.Contains([]string{"total", "totals", "subtotal", "grand total", "sum"}, field)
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
	case labels < 2:
		return fmt.Errorf("it takes two labels to learn from, and there are %d", labels)
	case len(texts) < labels:
		return fmt.Errorf("it has %d labels and only %d different texts; the label must come last on its line", labels, len(texts))
	}
	return nil
}
