package autoscale

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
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
	// Signal is the path of a file that appears when the load is to start, and holds that time.
	Signal string
}

// begin starts the load at a time.
func (j job) begin(at time.Time) error {
	draft := j.Signal + ".new"
	return cmp.Or(os.WriteFile(draft, []byte(at.Format(time.RFC3339Nano)), 0o600), os.Rename(draft, j.Signal))
}

// start returns when the load starts, or zero if that is not known yet.
func (j job) start() time.Time {
	text, _ := os.ReadFile(j.Signal)
	at, _ := time.Parse(time.RFC3339Nano, string(text))
	return at
}

func (j job) shape() shape { return shapes(j.Phase)[j.Shape] }

func (j job) name() string { return j.shape().name + "-" + string(j.Source) }

// result is what the topology makes of a record.
type result struct {
	Record, Score int
	// Count is how many records of its key there have been up to it. Done is when it was, in Unix nanoseconds.
	Count int
	Done  int64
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
	return j.build()
}

func (j job) build() (*topology.Topology, error) {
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
		topology.AddSink(b, "report", counted.Global(), func() *reporter { return &reporter{path: j.resultsFile()} }, topology.Movable())
	}, topology.Autoscale(leastSlots, mostSlots), topology.AutoscaleTasks("decode", 1, 128), topology.AutoscaleTasks("score", 1, 128))
}

// work waits in its slot, for between half and one and a half times the mean.
func work(mean time.Duration, record int) {
	time.Sleep(mean/2 + mean*time.Duration(record*61%101)/100)
}

// feed is the spout. Its roots are the numbers of the records.
type feed struct {
	job
	started  time.Time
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
	if f.started.IsZero() {
		if f.started = f.start(); f.started.IsZero() {
			connector.Sleep(c.Context(), 100*time.Millisecond)
		}
		return nil
	}
	arrival := f.started.Add(f.arrivals[f.next])
	if wait := time.Until(arrival); wait > 0 && !connector.Sleep(c.Context(), wait) {
		return nil
	}
	c.EmitAt(f.next, spout.Position{Partition: partition, Offset: int64(f.next)}, spout.Timing{Arrival: arrival})
	if f.next++; f.Source == lagged {
		arrived, _ := slices.BinarySearch(f.arrivals, time.Since(f.started))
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

// reporter adds each epoch's results to a file, as a line of JSON.
type reporter struct {
	path    string
	results []result
}

func (b *reporter) Execute(_ *bolt.SinkCall, r result) error {
	r.Done = time.Now().UnixNano()
	b.results = append(b.results, r)
	return nil
}

func (b *reporter) EndEpoch(*bolt.SinkCall, bolt.Epoch) error {
	file, err := os.OpenFile(b.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(json.NewEncoder(file).Encode(b.results), file.Close())
	b.results = nil
	return err
}

func (j job) resultsFile() string { return j.Signal + ".results" }

// results returns all that the reporter has written.
func (j job) results() (all []result, err error) {
	text, err := os.ReadFile(j.resultsFile())
	for line := range bytes.Lines(text) {
		var epoch []result
		err = cmp.Or(err, json.Unmarshal(line, &epoch))
		all = append(all, epoch...)
	}
	return all, err
}
