package main

import (
	"context"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/topology"
)

// classifier turns a text into its label.
type classifier struct {
	job   *job
	model *model
}

var _ bolt.Bolt[string, string] = (*classifier)(nil)

func (j *job) newClassifier() *classifier { return &classifier{job: j} }

func (c *classifier) Open(context.Context, bolt.Task) (err error) {
	c.model, err = c.job.model()
	return err
}

func (c *classifier) Execute(call *bolt.Call[string], text string) error {
	began := time.Now()
	label := c.model.classify(text)
	for time.Since(began) < c.job.cost {
		label = c.model.classify(text)
	}
	call.Emit(label)
	return nil
}

// counter counts labels, and sends the counts when the input ends. It does so in Close: with an
// EndEpoch, urgent texts would wait here for each epoch to end.
type counter struct {
	outbox topology.Outbox[map[string]int]
	ctx    context.Context
	counts map[string]int
}

var (
	_ bolt.Opener       = (*counter)(nil)
	_ bolt.Sink[string] = (*counter)(nil)
)

func newCounter(outbox topology.Outbox[map[string]int]) func() *counter {
	return func() *counter { return &counter{outbox: outbox, counts: map[string]int{}} }
}

func (c *counter) Open(ctx context.Context, _ bolt.Task) error {
	c.ctx = ctx
	return nil
}

func (c *counter) Execute(_ *bolt.SinkCall, label string) error {
	c.counts[label]++
	return nil
}

func (c *counter) Close() error { return c.outbox.Send(c.ctx, c.counts) }
