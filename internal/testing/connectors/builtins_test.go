package connectors_test

import (
	"context"
	"database/sql"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	_ "modernc.org/sqlite"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/jsonlsink"
	"github.com/gale-stream/gale/bolt/kafkasink"
	"github.com/gale-stream/gale/bolt/natssink"
	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/bolt/window"
	"github.com/gale-stream/gale/internal/testing/connectors"
	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout"
	"github.com/gale-stream/gale/spout/kafkaspout"
	"github.com/gale-stream/gale/spout/natsspout"
	"github.com/gale-stream/gale/topology"
)

type (
	boltRow  = builtIn[topology.BoltOption]
	spoutRow = builtIn[topology.SpoutOption]
	input    = window.Input[int, int]
)

var bolts = map[string]func(*testing.T) boltRow{
	"bolt.Map":     function(bolt.Map(func(n int) (int, error) { return n, nil })),
	"bolt.Filter":  function(bolt.Filter(func(int) bool { return true })),
	"bolt.FlatMap": function(bolt.FlatMap(func(n int) ([]int, error) { return []int{n}, nil })),
	"bolt.Each":    eachSink,

	"window.Tumbling":      windows(window.Tumbling(time.Second), true, "ExpireAfter"),
	"window.Session":       windows(window.Session(time.Hour), false, "ExpireAfter"),
	"window.TumblingCount": windows(window.TumblingCount(3), false),
	"window.Join":          windowJoin,

	"jsonlsink":          jsonLines("{task}"),
	"jsonlsink/one file": jsonLines("only", "Parallelism", "Shadowed-Parallelism"),
	"sqlsink":            sqlSink,
	"kafkasink":          kafkaSink,
	"natssink.Core":      natsSink(natssink.Core[int]),
	"natssink.JetStream": natsSink(natssink.JetStream[int]),
}

var spouts = map[string]func(*testing.T) spoutRow{
	"spout.Values":        inMemory(func() func() spout.Spout[int] { return spout.Values(numbers...) }),
	"spout.Seq":           inMemory(func() func() spout.Spout[int] { return spout.Seq(slices.Values(numbers)) }),
	"spout.Iterate":       inMemory(func() func() spout.Spout[int] { return spout.Iterate(shareOut) }),
	"spout.Chan":          inMemory(func() func() spout.Spout[int] { return spout.Chan(filled()) }),
	"filespout":           fileSpout,
	"kafkaspout":          kafkaSpout,
	"natsspout.Core":      coreSpout,
	"natsspout.JetStream": streamSpout,
}

func source(b *topology.Builder, name string) topology.Stream[int] {
	return topology.AddSpout(b, name+"_in", spout.Values(numbers...))
}

// gather keeps the numbers in a stream's tuples.
func gather[T any](b *topology.Builder, name string, s topology.Stream[T], within func(T) []int) func() []int {
	var got localrun.List[[]int]
	topology.AddSink(b, name+"_out", s.Global(), bolt.Each(func(v T) error { return got.DeadLetter(within(v), nil) }))
	return func() []int { return slices.Concat(got.Values()...) }
}

func itself(n int) []int { return []int{n} }

func parse(t *testing.T, texts ...string) (parsed []int) {
	for _, text := range texts {
		n, err := strconv.Atoi(text)
		require.NoError(t, err)
		parsed = append(parsed, n)
	}
	return parsed
}

// notASink holds the cases that all but sinks refuse.
var notASink = []string{"Shadowed", "Shadowed-Parallelism", "WaitsOnIO-Shadowed", "TickEvery"}

func function(newBolt func() bolt.Func[int, int]) func(*testing.T) boltRow {
	return func(*testing.T) boltRow {
		return boltRow{refuses: slices.Concat(notASink, []string{"ExpireAfter"}), add: func(b *topology.Builder, name string, opts []topology.BoltOption) func() []int {
			return gather(b, name, topology.AddBolt(b, name, source(b, name).RoundRobin(), newBolt, opts...), itself)
		}}
	}
}

func eachSink(*testing.T) boltRow {
	return boltRow{refuses: []string{"TickEvery", "ExpireAfter"}, add: func(b *topology.Builder, name string, opts []topology.BoltOption) func() []int {
		var got localrun.List[int]
		topology.AddSink(b, name, source(b, name).RoundRobin(), bolt.Each(func(n int) error { return got.DeadLetter(n, nil) }), opts...)
		return got.Values
	}}
}

func keyed(s topology.Stream[int], eventTime bool) input {
	in := window.ByKey(s, func(n int) int { return n % 5 })
	if eventTime {
		at := func(n int) time.Time { return time.Unix(int64(n/10), 0) }
		topology.EventTime(s, at, topology.Watermarks{})
		return in.EventTime(at)
	}
	return in
}

func windows(shape window.Shape, eventTime bool, refuses ...string) func(*testing.T) boltRow {
	return func(*testing.T) boltRow {
		return boltRow{refuses: slices.Concat(notASink, refuses, []string{"WaitsOnIO"}), add: func(b *topology.Builder, name string, opts []topology.BoltOption) func() []int {
			results, _ := window.Collect(b, name, keyed(source(b, name), eventTime), shape, opts...)
			return gather(b, name, results, func(r window.Result[int, []int]) []int { return r.Value })
		}}
	}
}

func windowJoin(*testing.T) boltRow {
	return boltRow{refuses: slices.Concat(notASink, []string{"WaitsOnIO", "ExpireAfter"}), add: func(b *topology.Builder, name string, opts []topology.BoltOption) func() []int {
		results, _ := window.Join(b, name, keyed(source(b, name), true), keyed(source(b, name+"2"), true), window.Tumbling(time.Second), opts...)
		return gather(b, name, results, func(r window.Result[int, window.Joined[int, int]]) (matches []int) {
			for left, right := range r.Value.Pairs() {
				if left == right {
					matches = append(matches, left)
				}
			}
			return matches
		})
	}}
}

// connector returns the row of a sink that writes to a place of the given name.
func connector(newSink func(name string) func() bolt.Sink[int], read func(name string) []int, refuses ...string) boltRow {
	return boltRow{
		refuses: slices.Concat(refuses, []string{"WaitsOnIO", "WaitsOnIO-Shadowed", "HangAfter-short", "TickEvery", "ExpireAfter"}),
		add: func(b *topology.Builder, name string, opts []topology.BoltOption) func() []int {
			topology.AddSink(b, name, source(b, name).RoundRobin(), newSink(name), opts...)
			return func() []int { return read(name) }
		},
	}
}

func jsonLines(suffix string, refuses ...string) func(*testing.T) boltRow {
	return func(t *testing.T) boltRow {
		dir := t.TempDir()
		return connector(func(name string) func() bolt.Sink[int] {
			return jsonlsink.New(jsonlsink.Config[int]{Path: filepath.Join(dir, name+"."+suffix+".jsonl")})
		}, func(name string) (got []int) {
			paths, err := filepath.Glob(filepath.Join(dir, name+".*.jsonl"))
			require.NoError(t, err)
			for _, path := range paths {
				text, err := os.ReadFile(path)
				require.NoError(t, err)
				got = append(got, parse(t, strings.Fields(string(text))...)...)
			}
			return got
		}, refuses...)
	}
}

func sqlSink(t *testing.T) boltRow {
	dir := t.TempDir()
	open := func(name string) (*sql.DB, error) {
		return sql.Open("sqlite", filepath.Join(dir, name)+"?_pragma=synchronous(off)")
	}
	return connector(func(name string) func() bolt.Sink[int] {
		return sqlsink.New(sqlsink.Config[int]{
			Dialect: sqlsink.SQLite, Table: "numbers", Open: func() (*sql.DB, error) { return open(name) },
			Set: []sqlsink.Column[int]{sqlsink.Int("n", func(n int) int64 { return int64(n) })},
		})
	}, func(name string) []int {
		db, err := open(name)
		require.NoError(t, err)
		var all string
		require.NoError(t, db.QueryRowContext(t.Context(), "SELECT group_concat(n, ' ') FROM numbers").Scan(&all))
		require.NoError(t, db.Close())
		return parse(t, strings.Fields(all)...)
	})
}

func kafkaSink(t *testing.T) boltRow {
	k := connectors.StartKafka(t, kfake.SeedTopics(1, slices.Collect(maps.Keys(boltOptions))...))
	return connector(func(name string) func() bolt.Sink[int] {
		return kafkasink.New(kafkasink.Config[int]{Brokers: k.Brokers, Topic: name})
	}, func(name string) (got []int) {
		for _, r := range k.Committed(name) {
			got = append(got, parse(t, string(r.Value))...)
		}
		return got
	})
}

// withStream starts NATS with a stream of the subjects n.*.
func withStream(t *testing.T) *connectors.NATS {
	n := connectors.StartNATS(t, server.Options{})
	_, err := n.JetStream.CreateStream(t.Context(), jetstream.StreamConfig{Name: "n", Subjects: []string{"n.*"}, Storage: jetstream.MemoryStorage})
	require.NoError(t, err)
	return n
}

func natsSink(newSink func(natssink.Config[int]) func() bolt.Sink[int]) func(*testing.T) boltRow {
	return func(t *testing.T) boltRow {
		n := withStream(t)
		heard := make(chan *nats.Msg, 2*len(numbers)*len(boltOptions))
		_, err := n.Conn.ChanSubscribe("n.*", heard)
		require.NoError(t, err)
		require.NoError(t, n.Conn.Flush())
		got := map[string][]int{}
		return connector(func(name string) func() bolt.Sink[int] {
			return newSink(natssink.Config[int]{URL: n.URL, Subject: "n." + name})
		}, func(name string) []int {
			require.NoError(t, n.Conn.Flush()) // after which all that the server had is here
			for len(heard) > 0 {
				m := <-heard
				got[m.Subject] = append(got[m.Subject], parse(t, string(m.Data))...)
			}
			return got["n."+name]
		})
	}
}

// reading returns the row of a spout.
func reading[S spout.Spout[int]](newSpout func(name string) func() S, refuses ...string) spoutRow {
	return spoutRow{refuses: refuses, add: func(b *topology.Builder, name string, opts []topology.SpoutOption) func() []int {
		return gather(b, name, topology.AddSpout(b, name, newSpout(name), opts...), itself)
	}}
}

func inMemory(newSpout func() func() spout.Spout[int]) func(*testing.T) spoutRow {
	return func(*testing.T) spoutRow {
		return reading(func(string) func() spout.Spout[int] { return newSpout() }, "AtLeastOnce")
	}
}

func shareOut(_ context.Context, t spout.Task) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := t.Index; i < len(numbers) && yield(numbers[i], nil); {
			i += t.Count
		}
	}
}

func filled() <-chan int {
	values := make(chan int, len(numbers))
	for _, n := range numbers {
		values <- n
	}
	close(values)
	return values
}

func fileSpout(t *testing.T) spoutRow {
	dir := t.TempDir()
	var texts [3]string
	for _, n := range numbers {
		texts[n%3] += strconv.Itoa(n) + "\n"
	}
	for i, text := range texts {
		require.NoError(t, os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), []byte(text), 0o600))
	}
	return reading(func(string) func() spout.Resumable[int] {
		return filespout.New(filespout.Config[int]{Paths: []string{filepath.Join(dir, "*")}})
	})
}

func kafkaSpout(t *testing.T) spoutRow {
	k := connectors.StartKafka(t, kfake.SeedTopics(3, "n"))
	var records []*kgo.Record
	for _, n := range numbers {
		records = append(records, &kgo.Record{Topic: "n", Partition: int32(n % 3), Value: []byte(strconv.Itoa(n))})
	}
	require.NoError(t, k.Client(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(), records...).FirstErr())
	return reading(func(name string) func() spout.Resumable[int] {
		return kafkaspout.New(kafkaspout.Config[int]{Brokers: k.Brokers, Topic: "n", Group: name, StopAtEnd: true})
	})
}

func streamSpout(t *testing.T) spoutRow {
	n := withStream(t)
	for _, number := range numbers {
		_, err := n.JetStream.Publish(t.Context(), "n.all", []byte(strconv.Itoa(number)))
		require.NoError(t, err)
	}
	return reading(func(name string) func() spout.Resumable[int] {
		return natsspout.JetStream(natsspout.JetStreamConfig[int]{URL: n.URL, Stream: "n", Consumer: name, StopAtEnd: true})
	})
}

func coreSpout(t *testing.T) spoutRow {
	n := connectors.StartNATS(t, server.Options{})
	row := reading(func(string) func() spout.Spout[int] {
		return natsspout.Core(natsspout.CoreConfig[int]{URL: n.URL, Subject: "n"})
	}, "AtLeastOnce")
	row.drive = func(run *localrun.Run, reads map[string]func() []int) {
		n.AwaitSubscribers("n", len(reads)+1) // one case has two tasks
		for _, number := range numbers {
			require.NoError(t, n.Conn.Publish("n", []byte(strconv.Itoa(number))))
		}
		for _, read := range reads {
			localrun.Eventually(t, "all numbers came", func() bool { return len(read()) >= len(numbers) })
		}
		require.NoError(t, run.Drain())
	}
	return row
}
