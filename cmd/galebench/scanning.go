package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gale-stream/gale/spout/priority"
)

const (
	textBytes                 = 2860
	fewKeywords, manyKeywords = 10, 1000
)

// scanning holds the time to rank one text.
type scanning struct {
	Few  float64 `json:"with_10_keywords_us"`
	Many float64 `json:"with_1000_keywords_us"`
}

func measureScanning(seed uint64) (*scanning, error) {
	random := rand.New(rand.NewPCG(seed, 1))
	words := vocabulary(random, 20*manyKeywords)
	texts := make([]string, 200)
	for i := range texts {
		var b strings.Builder
		for b.Len() < textBytes {
			b.WriteString(words[random.IntN(len(words))] + " ")
		}
		texts[i] = b.String()[:textBytes]
	}
	few, err := timeScan(words[:fewKeywords], texts)
	if err != nil {
		return nil, err
	}
	many, err := timeScan(words[:manyKeywords], texts)
	return &scanning{Few: few, Many: many}, err
}

// vocabulary returns n different words of 4 to 10 letters, which are about as common as in English.
func vocabulary(random *rand.Rand, n int) (words []string) {
	const letters = "eeeeeeeeeeeetttttttttaaaaaaaaoooooooiiiiiiinnnnnnnsssssshhhhhhrrrrrrddddllllcccuuummwwffggyyppbvkjxqz"
	for seen := map[string]bool{}; len(words) < n; {
		word := make([]byte, 4+random.IntN(7))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		if !seen[string(word)] {
			seen[string(word)], words = true, append(words, string(word))
		}
	}
	return words
}

// timeScan returns the median microseconds for each text, and checks a result by a plain search.
func timeScan(keywords, texts []string) (float64, error) {
	values, want := map[string]int{}, 0
	for _, keyword := range keywords {
		values[strings.ToUpper(keyword)] = len(keyword)
		for i := range texts[0] {
			if strings.HasPrefix(texts[0][i:], keyword) {
				want += len(keyword)
			}
		}
	}
	ranker, err := priority.NewRanker(priority.Keywords("text", func(text string) string { return text }, values))
	if err != nil {
		return 0, err
	}
	if got := ranker.Rank(texts[0]); got != want {
		return 0, fmt.Errorf("a text has the priority %d, and should have %d", got, want)
	}
	rounds := make([]time.Duration, 21)
	for i := range rounds {
		start := time.Now()
		for _, text := range texts {
			ranker.Rank(text)
		}
		rounds[i] = time.Since(start)
	}
	return 1000 * millis(quantile(rounds, 0.5)) / float64(len(texts)), nil
}

func (s *scanning) text() string {
	return fmt.Sprintf("Scanning %s bytes takes %.1f µs for %d keywords and %.1f µs for %s: %.2f times as long.\n",
		whole(textBytes), s.Few, fewKeywords, s.Many, whole(manyKeywords), s.Many/s.Few)
}
