package main

import (
	"flag"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

const (
	// maxPayments bounds the answers that are kept for the summary.
	maxPayments = 1_000_000
	maxRate     = 1_000_000
)

// job is one run of the program.
type job struct {
	payments, rate int
	seed           uint64

	// These are the world outside the topology, which tests replace.
	newSpout  func() spout.Spout[payment]
	openModel func(replica string) (model, error)
	history   history

	answers []answer
}

func newJob() *job {
	j := new(job)
	j.newSpout = func() spout.Spout[payment] { return newTerminal(j.seed, j.payments, j.rate) }
	j.openModel = func(replica string) (model, error) { return openReplica(j.seed, replica) }
	j.history = syntheticHistory{}
	return j
}

func (j *job) declare(flags *flag.FlagSet) {
	flags.IntVar(&j.payments, "payments", 1000, "generate `N` payments")
	flags.IntVar(&j.rate, "rate", 250, "send `N` payments a second")
	flags.Uint64Var(&j.seed, "seed", 1, "draw the payments and the models' delays from this `number`")
}

func (j *job) build(b *topology.Builder, _ []string) error {
	switch {
	case j.payments < 1 || j.payments > maxPayments:
		return gale.Usagef("--payments must be from 1 to %d, not %d", maxPayments, j.payments)
	case j.rate < 1 || j.rate > maxRate:
		return gale.Usagef("--rate must be from 1 to %d, not %d", maxRate, j.rate)
	}
	j.wire(b)
	return nil
}

func (j *job) receive(answers []answer) { j.answers = append(j.answers, answers...) }
