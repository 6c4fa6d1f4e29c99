package spec

import (
	"fmt"
	"time"
)

// The limits of a micro-batch.
const (
	MaxBatch     = 4096
	MaxBatchWait = time.Minute
)

func (v *validator) hedges(c *Calls) {
	if c.Hedge == 0 && c.HedgeAfter == 0 {
		return
	}
	v.require(InvalidValue, c.Hedge > 0 && c.Hedge <= 1, "the cap on its hedges is out of range", "give a share above 0 and up to 1, such as 0.05")
	v.require(InvalidValue, c.HedgeAfter >= 0, "the delay of its hedges is not positive", "choose a time above 0, or use Hedge to have it learnt")
	if c.Batch != 0 {
		v.require(InvalidOption, false, "a batch bolt cannot hedge", "remove Hedge, or use AddBolt")
		return
	}
	v.require(InvalidOption, c.Waits > 1, "it cannot hedge, because it runs one call at a time", "add WaitsOnIO with a limit of 2 or more, or remove Hedge")
	v.require(InvalidOption, c.Shadow == 0, "a shadowed sink cannot hedge, because it would write a result twice", "remove Hedge or Shadowed")
	v.require(InvalidOption, !c.Gathers, "a bolt with Tick or EndEpoch cannot hedge, because it would gather a tuple twice", "do the I/O in a bolt of its own")
}

func (v *validator) batches(c *Calls) {
	if c.Batch == 0 {
		v.require(InvalidOption, c.BatchWait == 0, "it has BatchWait, but takes no batches", "use AddBatchBolt or AddBatchSink, or remove the option")
		return
	}
	v.require(InvalidValue, c.Batch > 0 && c.Batch <= MaxBatch, "the size of its batches is out of range", fmt.Sprintf("choose from 1 to %d", MaxBatch))
	v.require(InvalidValue, c.BatchWait >= 0 && c.BatchWait <= MaxBatchWait, fmt.Sprintf("a batch waits for %v", c.BatchWait), fmt.Sprintf("choose from 0 to %v", MaxBatchWait))
	v.require(InvalidOption, c.Shadow == 0, "a batch sink cannot be Shadowed", "use AddSink, and write each epoch's results together in EndEpoch")
	v.require(InvalidOption, !c.Gathers && !c.Stateful, "a batch bolt cannot have Tick, EndEpoch or keyed state", "aggregate in a bolt after it")
}
