package main

import (
	"context"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

const (
	// maxRisk is the highest risk that is approved.
	maxRisk = 0.8
	// floorLimit is the largest amount that is approved with no risk known.
	floorLimit = 50_00
)

type payment struct {
	ID, Card uint64
	Cents    int
	Arrival  time.Time
}

// risk runs from 0, for a safe payment, to 1.
type risk float64

type verdict struct {
	Payment  payment
	Approved bool
	// Level is the share of the card's history that the verdict rests on.
	Level float64
	// Fallback is empty for a full verdict. For any other it says how the payment missed.
	Fallback string
}

func (v verdict) id() uint64 { return v.Payment.ID }

// model is a client of one replica of the fraud model. It is safe for concurrent use.
type model interface {
	Risk(ctx context.Context, p payment) (risk, error)
	Close() error
}

// asker asks the replica that it is named after.
type asker struct {
	open func(replica string) (model, error)
	model
}

func (j *job) newAsker() *asker { return &asker{open: j.openModel} }

func (a *asker) Open(_ context.Context, t bolt.Task) (err error) {
	a.model, err = a.open(t.Component)
	return err
}

// Execute needs no time-out of its own: the context ends at the deadline, or when the other
// replica has answered.
func (a *asker) Execute(c *bolt.Call[risk], p payment) error {
	r, err := a.Risk(c.Context(), p)
	c.Emit(r)
	return err
}

// history holds the amounts of each card's earlier payments, in pages, the newest first. It is
// safe for concurrent use.
type history interface {
	Pages(card uint64) int
	Page(ctx context.Context, card uint64, page int) (cents []int, err error)
}

// scorer takes a payment's risk to be the share of the card's earlier payments that were smaller.
// Each page makes that more exact, so it reads until there are no more or its budget ends.
type scorer struct{ history history }

func (j *job) newScorer() scorer { return scorer{j.history} }

func (s scorer) Execute(c *bolt.Call[risk], p payment) error {
	pages := s.history.Pages(p.Card)
	c.Size(pages)
	budget, cancel := context.WithTimeout(c.Context(), c.Budget())
	defer cancel()

	smaller, seen := 1, 2 // which gives a new card even odds
	for page := range pages {
		amounts, err := s.history.Page(budget, p.Card, page)
		if err != nil {
			if budget.Err() == nil {
				return err
			}
			c.Achieved(float64(page) / float64(pages))
			break
		}
		for _, cents := range amounts {
			if seen++; cents < p.Cents {
				smaller++
			}
		}
	}
	c.Emit(risk(smaller) / risk(seen))
	return nil
}

// decide weighs the risk from the model that won against that from the history.
func decide(c *bolt.Call[verdict], risks topology.Joined[payment, risk, risk]) error {
	mean := (risks.Left[0] + risks.Right[0]) / 2
	c.Emit(verdict{Payment: risks.Forked, Approved: mean <= maxRisk, Level: c.Level()})
	return nil
}

// fallBack judges a payment that missed, for whatever cause, by its amount alone.
func fallBack(c *bolt.Call[verdict], missed spout.Root[payment]) error {
	p := missed.Value
	c.Emit(verdict{Payment: p, Approved: p.Cents <= floorLimit, Fallback: missed.Outcome.String() + " at " + missed.Component})
	return nil
}
