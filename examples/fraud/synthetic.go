package main

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gale-stream/gale/spout"
)

// terminal makes up payments at a steady rate. Its schedule does not slip when the topology falls
// behind, so that wait counts against the deadline.
type terminal struct {
	random     *rand.Rand
	sent, most int
	period     time.Duration
	next       time.Time
}

func newTerminal(seed uint64, payments, rate int) *terminal {
	return &terminal{random: rand.New(rand.NewPCG(seed, 0)), most: payments, period: time.Second / time.Duration(rate)}
}

func (t *terminal) Next(c *spout.Call[payment]) error {
	if t.sent == t.most {
		return io.EOF
	}
	if t.next.IsZero() {
		t.next = time.Now()
	}
	if err := wait(c.Context(), time.Until(t.next)); err != nil {
		return err
	}
	t.sent++
	const cards = 10_000
	p := payment{ID: uint64(t.sent), Card: t.random.Uint64N(cards), Cents: drawCents(t.random), Arrival: t.next}
	c.EmitTimed(p, spout.Timing{Arrival: p.Arrival})
	t.next = t.next.Add(t.period)
	return nil
}

// syntheticHistory stands in for a store that takes a while over each page. The longest histories
// cannot be read within the deadline.
type syntheticHistory struct{}

func (syntheticHistory) Pages(card uint64) int { return 1 + int(card%10) }

func (syntheticHistory) Page(ctx context.Context, card uint64, page int) ([]int, error) {
	const pageTime, pageSize = 4 * time.Millisecond, 20
	if err := wait(ctx, pageTime); err != nil {
		return nil, err
	}
	random, amounts := rand.New(rand.NewPCG(card, uint64(page))), make([]int, pageSize)
	for i := range amounts {
		amounts[i] = drawCents(random)
	}
	return amounts, nil
}

func drawCents(random *rand.Rand) int { return 1 + int(30_00*math.Exp(random.NormFloat64())) }

// wait returns after d, or with an error when ctx ends.
func wait(ctx context.Context, d time.Duration) error {
	if d <= 0 { // with -race on a fake clock, Go 1.26 can crash on a timer that is due already
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
