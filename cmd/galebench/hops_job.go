package main

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/cmd/galebench/internal/nexmark/digest"
	"github.com/gale-stream/gale/cmd/galebench/internal/stopwatch"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

const (
	hopsName = "hops"
	// hopKeys is how many keys the tuples are counted by.
	hopKeys = 10_000
)

// hopJob is source, round-robin, identity, by key, count, with two tasks of each.
type hopJob struct {
	Tuples   int64
	Workers  int
	Deadline time.Duration
	// Structs makes each tuple a [visit] instead of a number. Placed gives it a position, for checkpoints.
	Structs, Live, Placed bool
	// Rate, unless it is 0, schedules so many tuples a second. The source then sleeps for at least Bunch at a time.
	Rate  float64
	Bunch time.Duration

	// counted, if set, is told of each number that has been counted, and how long after its scheduled time.
	counted func(n int64, latency time.Duration)
	// began returns when the schedule began in this process.
	began func() time.Time
	watch *stopwatch.Watch
}

func (*hopJob) name() string { return hopsName }

func (j *hopJob) add(b *topology.Builder) {
	b.Set(topology.Workers(j.Workers))
	j.watch, j.began = stopwatch.Add(b), sync.OnceValue(time.Now)
	two := topology.Parallelism(2)
	if j.Structs {
		site := newSite()
		same := topology.AddBolt(b, "identity", addHopSource(b, j, site.visit).RoundRobin(), bolt.Of(passVisit), two)
		topology.AddStateful(b, "count", topology.ByKey(same, visit.key), func(s *bolt.State[int32, int64]) *visitCounter {
			return &visitCounter{hopCounts{j.watch.Stopper(), s}, site}
		}, two)
		return
	}
	same := topology.AddBolt(b, "identity", addHopSource(b, j, number).RoundRobin(), func() identity { return identity{} }, two)
	topology.AddStateful(b, "count", topology.ByKey(same, hopKey), func(s *bolt.State[int32, int64]) *numberCounter {
		return &numberCounter{hopCounts{j.watch.Stopper(), s}, j}
	}, two)
}

func addHopSource[T any](b *topology.Builder, j *hopJob, tuple func(n int64) T) topology.Stream[T] {
	opts := []topology.SpoutOption{topology.Parallelism(2), topology.Deadline(j.Deadline), topology.Guarantee(0.95)}
	if j.Live {
		opts = append(opts, topology.Live())
	}
	source := func() hopSource[T] { return hopSource[T]{Starter: j.watch.Starter(), job: j, tuple: tuple} }
	switch {
	case j.Rate > 0:
		return topology.AddSpout(b, "tuples", func() *metronome[T] { return &metronome[T]{source()} }, opts...)
	case j.Placed:
		return topology.AddSpout(b, "tuples", func() spout.Resumable[T] { return &placedSource[T]{source()} }, opts...)
	}
	return topology.AddSpout(b, "tuples", func() *hopSource[T] { return new(source()) }, opts...)
}

// due returns how long after the beginning of the schedule tuple n is to be sent.
func (j *hopJob) due(n int64) time.Duration {
	return time.Duration(float64(n) * (float64(time.Second) / j.Rate))
}

// check holds the counts against the ledger. Unless a live root has missed, each key's count must be exact.
func (j *hopJob) check(l outcome.Ledger) error {
	got := j.watch.Rows()
	switch {
	case l.Emitted != uint64(j.Tuples):
		return fmt.Errorf("the ledger has %d of %d tuples", l.Emitted, j.Tuples)
	case j.Live && l.Complete < l.Emitted:
		return checkCounted(uint64(got.Rows), l)
	}
	return checkHopCounts(got, j.Tuples)
}

// checkHopCounts compares the digest of the keys that were counted with that of all the tuples.
func checkHopCounts(got digest.Digest, tuples int64) error {
	var want digest.Digest
	for key := range int64(hopKeys) {
		want.AddTimes(digest.Of(key), (tuples-key+hopKeys-1)/hopKeys)
	}
	if got != want {
		return fmt.Errorf("the keys' counts are wrong; they add up to %d, of %d tuples", got.Rows, tuples)
	}
	return nil
}

func number(n int64) int64 { return n }

func hopKey(n int64) int32 { return int32(n % hopKeys) }

type identity struct{}

var _ bolt.Bolt[int64, int64] = identity{}

func (identity) Execute(c *bolt.Call[int64], n int64) error {
	c.Emit(n)
	return nil
}

// hopCounts is one task's part of the counts.
type hopCounts struct {
	stopwatch.Stopper
	counts *bolt.State[int32, int64]
}

func (h *hopCounts) count(key int32) { h.counts.Set(key, h.counts.Get(key)+1) }

func (h *hopCounts) Close() error {
	return h.Stop(func() (keys digest.Digest) {
		for key, n := range h.counts.All() {
			keys.AddTimes(digest.Of(int64(key)), n)
		}
		return keys
	})
}

type numberCounter struct {
	hopCounts
	job *hopJob
}

var _ bolt.Sink[int64] = (*numberCounter)(nil)

func (h *numberCounter) Execute(_ *bolt.SinkCall, n int64) error {
	h.count(hopKey(n))
	if j := h.job; j.counted != nil {
		j.counted(n, time.Since(j.began())-j.due(n))
	}
	return nil
}

// visit is a tuple with a number, two strings and a time.
type visit struct {
	N          int64
	User, Page string
	At         time.Time
}

func (v visit) key() int32 { return hopKey(v.N) }

// site holds the strings of visits, so that making one builds none.
type site struct {
	users [hopKeys]string
	pages [1024]string
}

func newSite() *site {
	s := new(site)
	for i := range s.users {
		s.users[i] = "user-" + strconv.Itoa(100_000+i)
	}
	for i := range s.pages {
		s.pages[i] = "/catalogue/items/" + strconv.Itoa(100_000+i)
	}
	return s
}

// visit returns visit n. There is one each microsecond.
func (s *site) visit(n int64) visit {
	const first = 1_700_000_000_000_000
	return visit{N: n, User: s.users[n%hopKeys], Page: s.pages[n%int64(len(s.pages))], At: time.UnixMicro(first + n)}
}

func passVisit(c *bolt.Call[visit], v visit) error {
	c.Emit(v)
	return nil
}

type visitCounter struct {
	hopCounts
	site *site
}

var errAltered = errors.New("a tuple has changed on its way")

func (h *visitCounter) Execute(_ *bolt.SinkCall, v visit) error {
	if sent := h.site.visit(v.N); v.User != sent.User || v.Page != sent.Page || !v.At.Equal(sent.At) {
		return errAltered
	}
	h.count(v.key())
	return nil
}
