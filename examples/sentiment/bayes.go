package main

import (
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"
)

// model is a multinomial naive Bayes classifier with add-one smoothing. Its figures are logarithms
// of probabilities, parallel to the labels.
type model struct {
	labels []string
	prior  []float64
	words  map[string][]float64
}

func words(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '\''
	})
}

func train(samples []sample) *model {
	m := &model{words: map[string][]float64{}}
	for _, s := range samples {
		if !slices.Contains(m.labels, s.label) {
			m.labels = append(m.labels, s.label)
		}
	}
	m.prior = make([]float64, len(m.labels))
	totals := make([]float64, len(m.labels))
	for _, s := range samples {
		label := slices.Index(m.labels, s.label)
		m.prior[label]++
		for word := range words(s.text) {
			if m.words[word] == nil {
				m.words[word] = make([]float64, len(m.labels))
			}
			m.words[word][label]++
			totals[label]++
		}
	}
	for label := range m.labels {
		m.prior[label] = math.Log(m.prior[label] / float64(len(samples)))
		for _, counts := range m.words {
			counts[label] = math.Log((counts[label] + 1) / (totals[label] + float64(len(m.words))))
		}
	}
	return m
}

// classify returns the likeliest label. Words that it has never seen count for none.
func (m *model) classify(text string) string {
	scores := slices.Clone(m.prior)
	for word := range words(text) {
		for label, likelihood := range m.words[word] {
			scores[label] += likelihood
		}
	}
	return m.labels[slices.Index(scores, slices.Max(scores))]
}
