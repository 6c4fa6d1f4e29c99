package main

import (
	"encoding/json"
	"hash/crc64"
	"io"
	"math/rand/v2"
	"time"

	"github.com/gale-stream/gale/spout"
)

const (
	cars, roads = 10_000, 50
	// The cars drive in a square with sides of so many metres.
	citySize = 20_000

	// There is one burst in each cycle.
	burstFactor = 5
	burstLength = 2 * time.Second
	burstCycle  = 5 * burstLength
)

// reading is what a car reports.
type reading struct {
	Car   int     `json:"car"`
	Road  int     `json:"road"`
	East  float64 `json:"east_m"`
	North float64 `json:"north_m"`
	Speed float64 `json:"speed_kmh"`
}

func (r reading) road() int { return r.Road }

// message is the reading as the car sends it.
func (r reading) message() []byte {
	data, _ := json.Marshal(r) // only a figure that is not a number fails
	return data
}

func itself(r reading) reading { return r }

// drawReading returns one from anywhere in the city. Every tenth road is jammed.
func drawReading(random *rand.Rand) reading {
	r := reading{
		Car: random.IntN(cars), Road: random.IntN(roads),
		East: citySize * random.Float64(), North: citySize * random.Float64(), Speed: 30 + 70*random.Float64(),
	}
	if r.Road%10 == 0 {
		r.Speed /= 10
	}
	return r
}

// feed sends readings in some form, on a schedule that does not slip.
type feed[T any] struct {
	job    *job
	form   func(reading) T
	random *rand.Rand

	pacer spout.Pacer
	// next is when the next reading is due, and burst when the current cycle's starts.
	next, burst time.Duration
}

// newFeed returns the constructor of a feed whose readings and bursts follow from its name.
func newFeed[T any](j *job, name string, form func(reading) T) func() *feed[T] {
	return func() *feed[T] {
		stream := crc64.Checksum([]byte(name), crc64.MakeTable(crc64.ECMA))
		// What arrives within a few milliseconds is read at once, as it would be from a socket.
		pacer := spout.Pacer{MinSleep: 5 * time.Millisecond}
		return &feed[T]{job: j, form: form, pacer: pacer, random: rand.New(rand.NewPCG(j.seed, stream)), burst: -burstCycle}
	}
}

// SkipFirst makes the feed a [spout.Replayer], which nimbus may move. The schedule goes on from the next reading.
func (f *feed[T]) SkipFirst(n uint64) {
	for range n {
		drawReading(f.random)
		f.advance()
	}
	f.pacer.Start = time.Now().Add(-f.next)
}

func (f *feed[T]) Next(c *spout.Call[T]) error {
	if f.next >= f.job.length {
		return io.EOF
	}
	if _, ok := f.pacer.Wait(c.Context(), f.next); !ok {
		return nil
	}
	const perRead = 1024
	for n, now := 0, time.Since(f.pacer.Start); n < perRead && f.next <= now && f.next < f.job.length; n++ {
		c.EmitTimed(f.form(drawReading(f.random)), spout.Timing{Arrival: f.pacer.Start.Add(f.next)})
		f.advance()
	}
	return nil
}

func (f *feed[T]) advance() {
	if cycle := f.next.Truncate(burstCycle); f.burst < cycle {
		f.burst = cycle + time.Duration(f.random.Int64N(int64(burstCycle-burstLength)))
	}
	gap := time.Second / time.Duration(f.job.rate)
	if f.next >= f.burst && f.next < f.burst+burstLength {
		gap /= burstFactor
	}
	f.next += gap
}
