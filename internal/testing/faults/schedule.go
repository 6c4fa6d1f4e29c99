package faults

import (
	"fmt"
	"time"
)

// Fault is something that befalls the cluster for a time. Faults may overlap.
type Fault struct {
	// At counts from the start of its round.
	At, For time.Duration
	Kind    Kind
	// Target is the machine, or for a fault in user code the pipeline. Peer is the other end of a link, or
	// the component. A fault of a worker takes whichever worker has the index Which, modulo their number.
	Target, Peer string
	Which        int
}

// Kind is a kind of fault.
type Kind string

// The kinds. A daemon that was killed or stopped starts again when its fault ends.
const (
	KillWorker   Kind = "kill a worker"
	FreezeWorker Kind = "freeze a worker"
	Kill         Kind = "kill"
	Freeze       Kind = "freeze"
	Stop         Kind = "stop"

	Isolate   Kind = "cut all links of"
	CutLink   Kind = "cut both ways"
	CutOneWay Kind = "cut one way"
	LossyLink Kind = "lose packets"
	FullStore Kind = "fill the store"
	FullDisk  Kind = "fill the disk of"

	SinkOutage       Kind = "take down the sink of"
	SlowCalls        Kind = "slow the calls of"
	HungCall         Kind = "hang a call of"
	PanicInCalls     Kind = "panic in calls of"
	PanicInKeys      Kind = "panic in keys of"
	PanicInTimes     Kind = "panic in event times of"
	WrongTime        Kind = "put an event a day ahead in"
	PanicInMarshal   Kind = "panic in MarshalBinary of"
	PanicInUnmarshal Kind = "panic in UnmarshalBinary of"
	SlowObserve      Kind = "slow Observe of"
	PanicObserve     Kind = "panic in Observe of"

	Rebalance Kind = "rebalance"
	Replace   Kind = "replace"
	Pause     Kind = "pause"
)

// The names of the leading node, whichever that is at the time, and of the others.
const leader = "the leader"

func nodeName(i int) string       { return fmt.Sprint("127.0.0.", i+2) } // on loopback, a node needs no TLS
func supervisorName(i int) string { return fmt.Sprint("s", i) }

// schedule draws at least twelve faults. Each scenario has only some families of them, since a rare
// interplay of two is seldom met while all others are getting in the way.
func (d dice) schedule(s *Scenario) [][]Fault {
	var kinds []Kind
	for len(kinds) == 0 {
		for _, family := range [][]Kind{
			{KillWorker, KillWorker, KillWorker, FreezeWorker},
			{Kill, Kill, Freeze, Stop},
			{Isolate, CutLink, CutOneWay, LossyLink},
			{FullStore, FullDisk, SinkOutage},
			{SlowCalls, HungCall, PanicInCalls, PanicInKeys, PanicInTimes, WrongTime, PanicInMarshal, PanicInUnmarshal, SlowObserve, PanicObserve},
			{Rebalance, Replace, Pause},
		} {
			if !d.oneIn(3) {
				kinds = append(kinds, family...)
			}
		}
	}
	first := 1 + d.IntN(2)
	return [][]Fault{d.round(s, kinds, first), d.round(s, kinds, 4-first), d.round(s, kinds, 8+d.IntN(3))}
}

func (d dice) round(s *Scenario, kinds []Kind, n int) (faults []Fault) {
	var at time.Duration
	for range n {
		at += pick(d, d.between(0, 300*ms), d.between(300*ms, 2*time.Second), d.between(time.Second, 4*time.Second))
		f := Fault{At: at, For: d.between(100*ms, pick(d, time.Second, 3*time.Second, 5*time.Second, 12*time.Second)), Kind: pick(d, kinds...), Which: d.IntN(6)}
		d.aim(&f, s)
		faults = append(faults, f)
	}
	return faults
}

func (d dice) jam(j Job) *Fault {
	switch p := pick(d, j.Pipelines...); {
	case p.Sink.Shadow > 0 && d.oneIn(8):
		return &Fault{Kind: SinkOutage, Target: p.Name}
	case j.stores() && d.oneIn(8):
		return &Fault{Kind: FullStore}
	}
	return nil
}

// aim gives a fault its target, and the target any user code that the fault needs.
func (d dice) aim(f *Fault, s *Scenario) {
	node, supervisor := nodeName(d.IntN(s.Nodes)), supervisorName(d.IntN(s.Supervisors))
	p := &s.Job.Pipelines[d.IntN(len(s.Job.Pipelines))]
	switch f.Kind {
	case Kill, Freeze, Stop, Isolate:
		f.Target = pick(d, leader, node, supervisor, supervisor)
	case FullDisk:
		f.Target = pick(d, leader, node)
	case CutLink, CutOneWay, LossyLink:
		f.Target, f.Peer = node, supervisor
		if other := nodeName(d.IntN(s.Nodes)); other != node {
			f.Peer = pick(d, other, supervisor)
		}
		if d.oneIn(2) {
			f.Target, f.Peer = f.Peer, f.Target
		}
	case SinkOutage, PanicInKeys:
		f.Target = p.Name
	case SlowObserve, PanicObserve:
		f.Target, p.Source.Watched = p.Name, true
	case PanicInTimes, WrongTime:
		f.Target, p.Source.Dated = p.Name, true
	case PanicInMarshal, PanicInUnmarshal:
		f.Target, p.Stages[d.IntN(len(p.Stages))].Marshals = p.Name, true
	case SlowCalls, HungCall, PanicInCalls:
		f.Target, f.Peer = p.Name, stageName(d.IntN(len(p.Stages)))
		if (p.Aggregate == Running || p.Aggregate == Totals) && d.oneIn(3) {
			f.Peer = aggregateName
		}
	}
}

func (f Fault) String() string {
	return fmt.Sprintf("at %7v for %7v: %s %s %s (%d)", f.At, f.For, f.Kind, f.Target, f.Peer, f.Which)
}
