package gale

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// forks has every kind of fork. Its spout must not be made.
func forks(b *topology.Builder) {
	const ms = time.Millisecond
	pass := func(name string, length time.Duration) func(topology.Stream[int]) topology.Stream[int] {
		return func(in topology.Stream[int]) topology.Stream[int] {
			return topology.AddBolt(b, name, in.Shuffle(), bolt.Filter(func(int) bool { return true }), topology.Length(length))
		}
	}
	source := topology.AddSpout(b, "source", func() spout.Spout[int] { panic("the input was opened") },
		topology.Deadline(20*ms), topology.Guarantee(0.95), topology.Live())
	parsed := pass("parse", 2*ms)(source)
	first := topology.Race(b, "first", parsed, pass("near", 3*ms), pass("far", 9*ms))
	topology.AddSink(b, "answer", first.Global(), bolt.Each(discard), topology.Length(5*ms))
	topology.AddSink(b, "audit", parsed.Shuffle(), bolt.Each(discard), topology.Length(ms), topology.Parallelism(2))
}

func TestGraphAsText(t *testing.T) {
	assert.Equal(t, result{stdout: `demo: 2 workers, forking budgets, leased timing
source: live source, deadline 20 ms, guarantee 95%

Component      Kind   Tasks  Length  Delay   Budget  Fork         Next
source         spout      1       -  10 ms        -  serial       parse
parse          bolt       1    2 ms  10 ms     4 ms  concurrent   first, audit
first          race       1       -   8 ms        -  conditional  near, far
near           bolt       1    3 ms   8 ms     6 ms  serial       first (merge)
far            bolt       1    9 ms  14 ms  10.3 ms  serial       first (merge)
answer         sink       1    5 ms   5 ms    10 ms  -            -
audit          sink       2    1 ms   1 ms    16 ms  -            -
first (merge)  merge      -       -   5 ms        -  serial       answer
`}, call(appOf(forks), "graph"))
}

func TestGraphAsDot(t *testing.T) {
	assert.Equal(t, result{stdout: `digraph "demo" {
	rankdir=LR
	node [shape=box]
	"source" [label="source\ndelay 10 ms", shape=ellipse]
	"source" -> "parse" [label="shuffle"]
	"parse" [label="parse\nlength 2 ms\ndelay 10 ms\nbudget 4 ms\nconcurrent fork"]
	"parse" -> "first" [label="forward"]
	"parse" -> "audit" [label="shuffle"]
	"first" [label="first\ndelay 8 ms\nconditional fork", shape=ellipse]
	"first" -> "near" [label="(branch 0) shuffle", style=dashed]
	"first" -> "far" [label="(branch 1) shuffle", style=dashed]
	"near" [label="near\nlength 3 ms\ndelay 8 ms\nbudget 6 ms"]
	"near" -> "first (merge)" [label="return"]
	"far" [label="far\nlength 9 ms\ndelay 14 ms\nbudget 10.3 ms"]
	"far" -> "first (merge)" [label="return"]
	"answer" [label="answer\nlength 5 ms\ndelay 5 ms\nbudget 10 ms"]
	"audit" [label="audit\nlength 1 ms\ndelay 1 ms\nbudget 16 ms"]
	"first (merge)" [label="first (merge)\ndelay 5 ms", shape=ellipse]
	"first (merge)" -> "answer" [label="global"]
}
`}, call(appOf(forks), "graph", "--format", "dot"))
}

func TestGraphAsJSON(t *testing.T) {
	var g struct {
		Nodes []struct {
			Delay time.Duration `json:"delay_ns"`
		}
	}
	require.NoError(t, json.Unmarshal([]byte(call(appOf(forks), "graph", "--json").stdout), &g))
	require.Len(t, g.Nodes, 8)
	assert.Equal(t, 10*time.Millisecond, g.Nodes[0].Delay)
}

func TestGraphInventsNoLengths(t *testing.T) {
	text := call(appOf(func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "numbers", spout.Of(one), topology.Deadline(time.Second))
		addSum(b, numbers, new(int))
	}), "graph").stdout
	assert.Contains(t, text, "Component  Kind   Tasks  Budget  Fork    Next\n")
	assert.Contains(t, text, "No length is declared for add.")
}
