// Package metrics names Gale's figures for Prometheus, and writes them in its text format.
//
// The figures are counted elsewhere and only printed here. So Prometheus's client, which would add
// protobuf's start-up to every user's program, is used only by the tests, to parse and lint.
package metrics

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gale-stream/gale/internal/observe/stats"
)

// Set is the answer to one scrape. Its zero value is empty.
type Set struct {
	families []*family
	byName   map[string]*family
}

// family holds the lines of one metric, which have to stand together.
type family struct{ bytes.Buffer }

// Labels holds names and values in turn.
type Labels []string

func (l Labels) with(more ...string) Labels { return append(l[:len(l):len(l)], more...) }

func (s *Set) family(name, kind, help string) *family {
	f := s.byName[name]
	if f == nil {
		if f = new(family); s.byName == nil {
			s.byName = map[string]*family{}
		}
		f.WriteString("# HELP " + name + " " + help + "\n# TYPE " + name + " " + kind + "\n")
		s.byName[name], s.families = f, append(s.families, f)
	}
	return f
}

func (f *family) sample(name string, labels Labels, value float64) {
	f.WriteString(name)
	for i, opening := 0, "{"; i < len(labels); i, opening = i+2, "," {
		f.WriteString(opening + labels[i] + `="`)
		for _, r := range labels[i+1] { // which also mends what is not UTF-8
			if special := strings.IndexRune("\\\"\n", r); special >= 0 {
				f.WriteByte('\\')
				r = rune(`\"n`[special])
			}
			f.WriteRune(r)
		}
		f.WriteByte('"')
	}
	if len(labels) > 0 {
		f.WriteByte('}')
	}
	f.WriteString(" " + number(value) + "\n")
}

func number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

// Gauge adds a value that may fall.
func (s *Set) Gauge(name, help string, labels Labels, value float64) {
	s.family(name, "gauge", help).sample(name, labels, value)
}

// Flag adds a gauge that is 0 or 1.
func (s *Set) Flag(name, help string, labels Labels, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	s.Gauge(name, help, labels, value)
}

// Counter adds a value that only rises.
func (s *Set) Counter(name, help string, labels Labels, value float64) {
	s.family(name, "counter", help).sample(name, labels, value)
}

// bounds are those of every histogram, in seconds.
var bounds = [...]float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60}

// histogram counts each duration at the top of its bucket, which overstates it by 1% at most.
func (s *Set) histogram(name, help string, labels Labels, h stats.Histogram) {
	f := s.family(name, "histogram", help)
	var count, sum float64
	takeUpTo := func(limit float64) {
		for ; len(h) > 0 && h[0].UpTo.Seconds() <= limit; h = h[1:] {
			count += float64(h[0].Count)
			sum += float64(h[0].Count) * h[0].UpTo.Seconds()
		}
	}
	for _, bound := range bounds {
		takeUpTo(bound)
		f.sample(name+"_bucket", labels.with("le", number(bound)), count)
	}
	takeUpTo(time.Duration(1<<63 - 1).Seconds())
	f.sample(name+"_bucket", labels.with("le", "+Inf"), count)
	f.sample(name+"_sum", labels, sum)
	f.sample(name+"_count", labels, count)
}

// Handler serves the figures of this process, and what collect adds to them.
func Handler(collect func(*http.Request, *Set)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var s Set
		collect(r, &s)
		s.process()
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		for _, f := range s.families {
			_, _ = f.WriteTo(w) // the client may have gone
		}
	}
}
