package autoscale

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// A record holds a slot for decodeTakes and then for scoreTakes, on average, and is counted under one of keys.
const (
	decodeTakes, scoreTakes = 15 * time.Millisecond, 60 * time.Millisecond
	keys                    = 1000
	deadline, guarantee     = time.Second, 0.95
	leastSlots, mostSlots   = 2, 64
)

// source is how a spout treats the records that it cannot hand over at once.
type source string

const (
	live   source = "live"   // they are shed
	lagged source = "lagged" // they wait, and the spout reports how many do
	silent source = "silent" // they wait, and nobody is told
)

// job is one topology under one load. It travels to the workers as JSON.
type job struct {
	Source source
	Shape  int
	Phase  time.Duration
	Seed   uint64
	Start  time.Time
}

func (j job) shape() shape { return shapes(j.Phase)[j.Shape] }

func (j job) name() string { return j.shape().name + "-" + string(j.Source) }

// result is what the topology makes of a record.
type result struct {
	Record, Score int
	// Count is how many records of its key there have been up to it. Done is the time since the start.
	Count int
	Done  time.Duration
}

func scoreOf(record int) int { return record*record%1009 + 1 }

func (r result) key() int { return r.Record % keys }

// Build returns the topology that a worker of this benchmark runs, given the arguments of its submission.
func Build(args []string) (*topology.Topology, error) {
	var j job
	if len(args) != 2 {
		return nil, errors.New("the arguments are not those of the benchmark autoscale")
	}
	if err := json.Unmarshal([]byte(args[1]), &j); err != nil {
		return nil, err
	}
	return j.build(func([]result) {})
}

func (j job) build(receive func([]result)) (*topology.Topology, error) {
	return topology.Build(j.name(), func(b *topology.Builder) {
		options := []topology.SpoutOption{topology.Deadline(deadline), topology.Guarantee(guarantee)}
		if j.Source == live {
			options = append(options, topology.Live())
		}
		records := topology.AddSpout(b, "records", func() *feed { return &feed{job: j} }, options...)
		decoded := topology.AddBolt(b, "decode", records.Shuffle(), bolt.Map(func(record int) (result, error) {
			work(decodeTakes, record)
			return result{Record: record}, nil
		}), topology.Movable())
		scored := topology.AddBolt(b, "score", decoded.Shuffle(), bolt.Map(func(r result) (result, error) {
			work(scoreTakes, r.Record+1)
			r.Score = scoreOf(r.Record)
			return r, nil
		}), topology.Movable())
		counted := topology.AddStateful(b, "count", topology.ByKey(scored, result.key), newCounter, topology.Parallelism(4))
		outbox := topology.AddOutbox(b, "results", receive)
		topology.AddSink(b, "report", counted.Global(), func() *reporter { return &reporter{start: j.Start, outbox: outbox} }, topology.Movable())
	}, topology.Autoscale(leastSlots, mostSlots), topology.AutoscaleTasks("decode", 1, 128), topology.AutoscaleTasks("score", 1, 128))
}

// work waits in its slot, for between half and one and a half times the mean.
func work(mean time.Duration, record int) {
	time.Sleep(mean/2 + mean*time.Duration(record*61%101)/100)
}

// feed is the spout. Its roots are the numbers of the records.
type feed struct {
	job
	arrivals []time.Duration
	next     int
}

const partition = "records"

func (f *feed) Resume(_ context.Context, from spout.Positions) error {
	f.arrivals, f.next = f.shape().arrivals(f.Seed), int(from[partition])
	return nil
}

func (f *feed) Next(c *spout.Call[int]) error {
	if f.next == len(f.arrivals) {
		return io.EOF
	}
	arrival := f.Start.Add(f.arrivals[f.next])
	if wait := time.Until(arrival); wait > 0 && !connector.Sleep(c.Context(), wait) {
		return nil
	}
	c.EmitAt(f.next, spout.Position{Partition: partition, Offset: int64(f.next)}, spout.Timing{Arrival: arrival})
	if f.next++; f.Source == lagged {
		arrived, _ := slices.BinarySearch(f.arrivals, time.Since(f.Start))
		c.Lag(partition, int64(max(arrived-f.next, 0)))
	}
	return nil
}

type counter struct{ counts *bolt.State[int, int] }

func newCounter(counts *bolt.State[int, int]) counter { return counter{counts} }

func (b counter) Execute(c *bolt.Call[result], r result) error {
	r.Count = b.counts.Get(r.key()) + 1
	b.counts.Set(r.key(), r.Count)
	c.Emit(r)
	return nil
}

// reporter sends each epoch's results to the benchmark.
type reporter struct {
	start   time.Time
	outbox  topology.Outbox[[]result]
	results []result
}

func (b *reporter) Execute(_ *bolt.SinkCall, r result) error {
	r.Done = time.Since(b.start)
	b.results = append(b.results, r)
	return nil
}

func (b *reporter) EndEpoch(c *bolt.SinkCall, _ bolt.Epoch) error {
	if len(b.results) == 0 {
		return nil
	}
	err := b.outbox.Send(c.Context(), b.results)
	if err == nil {
		b.results = nil
	}
	return err
}
