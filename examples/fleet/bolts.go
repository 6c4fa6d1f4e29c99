package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/window"
)

func parse(message []byte) (r reading, err error) {
	if err = json.Unmarshal(message, &r); err == nil && r.Speed < 0 {
		err = fmt.Errorf("car %d reports a speed of %v", r.Car, r.Speed)
	}
	return r, err
}

const (
	hazards = 2000
	// warnWithin is in metres.
	warnWithin = 50
)

// warning tells a car of a hazard that is near.
type warning struct{ Car, Hazard int }

type point struct{ east, north float64 }

// searcher looks through all known hazards for each reading.
type searcher struct{ hazards []point }

var _ bolt.Bolt[reading, warning] = (*searcher)(nil)

func newSearcher() *searcher {
	s, random := new(searcher), rand.New(rand.NewPCG(0, 0))
	for range hazards {
		s.hazards = append(s.hazards, point{citySize * random.Float64(), citySize * random.Float64()})
	}
	return s
}

func (s *searcher) Execute(c *bolt.Call[warning], r reading) error {
	for i, h := range s.hazards {
		if east, north := h.east-r.East, h.north-r.North; east*east+north*north <= warnWithin*warnWithin {
			c.Emit(warning{Car: r.Car, Hazard: i})
		}
	}
	return nil
}

// roadSpeeds is the sum of the speeds on one road in one window.
type roadSpeeds = window.Result[int, float64]

func addSpeed(sum float64, r reading) float64 { return sum + r.Speed }

func jammed(w roadSpeeds) bool {
	const crawl = 15 // km/h
	return w.Value/float64(w.Tuples) < crawl
}

// counter stands for whatever would act on an application's results. It counts them for the report.
type counter[T any] struct {
	name  string
	count *bolt.Counter
}

var (
	_ bolt.Opener        = (*counter[warning])(nil)
	_ bolt.Sink[warning] = (*counter[warning])(nil)
)

func newCounter[T any](name string) func() *counter[T] {
	return func() *counter[T] { return &counter[T]{name: name} }
}

func (c *counter[T]) Open(_ context.Context, t bolt.Task) error {
	c.count = t.Counter(c.name)
	return nil
}

func (c *counter[T]) Execute(*bolt.SinkCall, T) error {
	c.count.Add(1)
	return nil
}
