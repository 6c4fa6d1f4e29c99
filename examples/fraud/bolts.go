package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

const (
	maxRisk    = 0.7       // the highest mean risk that is approved
	maxSpent   = 2000_00   // the most cents that a card may ask for in one window
	window     = time.Hour // starts with a card's first payment
	floorLimit = 50_00     // the most cents that are approved with no risk known
)

type payment struct {
	Card  uint64 `json:"card"`
	Cents uint32 `json:"cents"`
}

func (p payment) card() uint64 { return p.Card }

// UnmarshalJSON makes a bad payment a bad request. If a bolt refused it, the fallback would answer.
func (p *payment) UnmarshalJSON(data []byte) error {
	type fields payment
	err := json.Unmarshal(data, (*fields)(p))
	if err == nil && (p.Card == 0 || p.Cents == 0) {
		return errors.New(`a payment needs "card" and "cents", both above 0`)
	}
	return err
}

type verdict struct {
	Approved bool   `json:"approved"`
	Reason   string `json:"reason,omitempty"`
}

// risk runs from 0, for a safe payment, to 1.
type risk float64

// check is a payment, with the cents that its card has asked for in this window, the payment included.
type check struct {
	Payment payment
	Spent   uint64
}

type total struct {
	Since time.Time
	Cents uint64
}

// spending keeps each card's total in keyed state, which is checkpointed.
type spending struct{ totals *bolt.State[uint64, total] }

var _ bolt.Bolt[payment, check] = spending{}

func newSpending(totals *bolt.State[uint64, total]) spending { return spending{totals} }

func (s spending) Execute(c *bolt.Call[check], p payment) error {
	t := s.totals.Get(p.Card)
	if time.Since(t.Since) >= window {
		t = total{Since: time.Now()}
	}
	t.Cents += uint64(p.Cents)
	s.totals.Set(p.Card, t)
	c.Emit(check{Payment: p, Spent: t.Cents})
	return nil
}

// model scores many payments in one request. Like the other bolts, it needs no time-out of its own: the
// context ends when the answer is no longer wanted.
func (to backEnds) model(ctx context.Context, batch []check) ([]risk, error) {
	return post[[]risk](ctx, to, "/model", batch)
}

// device asks for the reputation of the devices that have used the card. A hedge asks the other replica.
func (to backEnds) device(c *bolt.Call[risk], k check) error {
	path := "/device/a"
	if c.IsHedge() {
		path = "/device/b"
	}
	r, err := post[risk](c.Context(), to, path, k.Payment)
	c.Emit(r)
	return err
}

// history takes a payment's risk to be the share of the card's earlier payments that were smaller. Each
// page makes that more exact, so it reads until there are no more or its budget ends.
func (to backEnds) history(c *bolt.Call[risk], k check) error {
	smaller, seen := 1, 2 // which gives a new card even odds
	ctx := c.Context()    // there is no result without the first page
	for read, pages := 0, 1; read < pages; read++ {
		got, err := post[page](ctx, to, "/history", pageQuery{k.Payment, read})
		if err != nil {
			if read == 0 || ctx.Err() == nil {
				return err
			}
			c.Achieved(float64(read) / float64(pages))
			break
		}
		if read == 0 {
			c.Size(got.Pages)
			ctx, pages = c.BudgetContext(), got.Pages
		}
		for _, cents := range got.Cents {
			if seen++; cents < k.Payment.Cents {
				smaller++
			}
		}
	}
	c.Emit(risk(smaller) / risk(seen))
	return nil
}

func (to backEnds) log(c *bolt.SinkCall, p payment) error {
	_, err := post[struct{}](c.Context(), to, "/log", p)
	return err
}

// decide goes by the signals that have answered in time.
func decide(signals topology.Answers[check, risk]) (verdict, error) {
	risks, sum := slices.Concat(signals.Values...), risk(0)
	for _, r := range risks {
		sum += r
	}
	switch {
	case signals.Forked.Spent > maxSpent:
		return verdict{Reason: "over the hourly limit"}, nil
	case sum/risk(len(risks)) > maxRisk:
		return verdict{Reason: "too risky"}, nil
	}
	return verdict{Approved: true}, nil
}

// byAmount judges a payment that missed, for whatever cause.
func byAmount(missed spout.Root[payment]) verdict {
	if missed.Value.Cents > floorLimit {
		return verdict{Reason: "too large to approve unchecked"}
	}
	return verdict{Approved: true}
}
