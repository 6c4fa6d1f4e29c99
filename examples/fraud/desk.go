package main

import (
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// memory is how long the desk remembers a payment, at least. A second verdict is only a hop behind
// the first.
const memory = time.Minute

// answer is a verdict that was given.
type answer struct {
	Verdict verdict
	// After is the time since the payment arrived.
	After time.Duration
}

// desk gives each payment the first verdict that reaches it. There can be two: a root that expires
// while the desk is giving its full verdict is missed all the same, and gets a fallback.
type desk struct {
	outbox topology.Outbox[[]answer]
	unsent []answer

	// recent holds the payments that were answered since turned, and older those of the turn before.
	recent, older map[uint64]bool
	turned        time.Time
}

var _ bolt.Sink[verdict] = (*desk)(nil)

func newDesk(outbox topology.Outbox[[]answer]) func() *desk {
	return func() *desk { return &desk{outbox: outbox, recent: map[uint64]bool{}, turned: time.Now()} }
}

// Execute is where a real service would reply to the terminal. This one notes the time.
func (d *desk) Execute(_ *bolt.SinkCall, v verdict) error {
	if id := v.id(); !d.recent[id] && !d.older[id] {
		d.recent[id] = true
		d.unsent = append(d.unsent, answer{Verdict: v, After: time.Since(v.Payment.Arrival)})
	}
	return nil
}

// Tick sends the answers to the program that prints them, and forgets old payments.
func (d *desk) Tick(c *bolt.SinkCall) error {
	if time.Since(d.turned) >= memory {
		d.recent, d.older, d.turned = map[uint64]bool{}, d.recent, time.Now()
	}
	const perMessage = 4096
	for len(d.unsent) > 0 {
		n := min(len(d.unsent), perMessage)
		if err := d.outbox.Send(c.Context(), d.unsent[:n]); err != nil {
			return err
		}
		d.unsent = d.unsent[n:]
	}
	return nil
}
