package main

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
)

// terminal makes up payments at a steady rate. Its schedule does not slip when the topology falls
// behind, so that wait counts against the deadline.
type terminal struct {
	random     *rand.Rand
	sent, most int
	period     time.Duration
	pacer      spout.Pacer
}

func newTerminal(seed uint64, payments, rate int) *terminal {
	return &terminal{random: rand.New(rand.NewPCG(seed, 0)), most: payments, period: time.Second / time.Duration(rate)}
}

func (t *terminal) Next(c *spout.Call[payment]) error {
	if t.sent == t.most {
		return io.EOF
	}
	arrival, ok := t.pacer.Wait(c.Context(), time.Duration(t.sent)*t.period)
	if !ok {
		return nil
	}
	t.sent++
	const cards = 10_000
	p := payment{ID: uint64(t.sent), Card: t.random.Uint64N(cards), Cents: drawCents(t.random), Arrival: arrival}
	c.EmitTimed(p, spout.Timing{Arrival: p.Arrival})
	return nil
}

// syntheticHistory stands in for a store that takes a while over each page. The longest histories
// cannot be read within the deadline.
type syntheticHistory struct{}

func (syntheticHistory) Pages(card uint64) int { return 1 + int(card%10) }

func (syntheticHistory) Page(ctx context.Context, card uint64, page int) ([]int, error) {
	const pageTime, pageSize = 4 * time.Millisecond, 20
	if !connector.Sleep(ctx, pageTime) {
		return nil, ctx.Err()
	}
	random, amounts := rand.New(rand.NewPCG(card, uint64(page))), make([]int, pageSize)
	for i := range amounts {
		amounts[i] = drawCents(random)
	}
	return amounts, nil
}

func drawCents(random *rand.Rand) int { return 1 + int(30_00*math.Exp(random.NormFloat64())) }
