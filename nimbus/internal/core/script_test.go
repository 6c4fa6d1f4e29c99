package core

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/topology/spec"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

const patience = 3

var (
	phases = []string{"opening", "opened", "done", "concluded", "broken"}
	goals  = []string{"open", "run", "drain", "conclude"}
)

// node is a leader without raft or NATS. It checks each command on its way through the log.
type node struct {
	t     require.TestingT
	state *State
	view  *View
	now   time.Time
	log   [][]byte
	// committed is told of each command that changed the state.
	committed func(Command)
}

func newNode(t require.TestingT, committed func(Command)) *node {
	s := NewState()
	return &node{t: t, state: s, view: NewView(s, patience), now: time.Unix(1e9, 0).UTC(), committed: committed}
}

func (n *node) commit(c Command) bool {
	data, err := EncodeCommand(c)
	require.NoError(n.t, err)
	n.log = append(n.log, data)
	changed := n.state.Apply(n.decode(data))
	require.False(n.t, n.state.Apply(n.decode(data)), "%#v is not safe to repeat", c)
	if changed {
		n.committed(c)
	}
	return changed
}

func (n *node) decode(data []byte) Command {
	c, err := DecodeCommand(data)
	require.NoError(n.t, err)
	return c
}

func (n *node) reconcile() News {
	for round := 0; ; round++ {
		require.Less(n.t, round, 10, "the commands never end")
		commands := Next(n.state, n.view, n.now)
		if len(commands) == 0 {
			return n.view.Announce(n.state, n.now)
		}
		for _, c := range commands {
			require.True(n.t, n.commit(c), "%#v changes nothing", c)
		}
	}
}

func (n *node) tick() {
	n.now = n.now.Add(control.Period)
	n.view.Tick(n.state)
}

// failOver replaces the leader by one that has only a snapshot.
func (n *node) failOver() {
	data, err := EncodeState(n.state)
	require.NoError(n.t, err)
	n.state, err = DecodeState(data)
	require.NoError(n.t, err)
	n.view = NewView(n.state, patience)
}

func submission(id string, workers, slots int) control.Submission {
	return control.Submission{ID: control.ID(id), Slots: slots, Spec: spec.Spec{
		Name: id, Workers: workers,
		Components: []spec.Component{{Name: "source", Kind: spec.Spout, Parallelism: 3}},
	}}
}

// TestScripts plays the lines of testdata/*.txt that start with ">", and compares what nimbus
// does with the indented lines that follow them.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			var got strings.Builder
			n := newNode(t, func(c Command) { fmt.Fprintf(&got, "  commit %s\n", describe(c)) })
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, "  ") {
					got.WriteString(line)
				}
				if step, ok := strings.CutPrefix(line, ">"); ok {
					play(t, n, strings.Fields(step))
					writeNews(&got, n.reconcile())
				}
			}
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got.String()), 0o600))
				return
			}
			assert.Equal(t, string(want), got.String())
		})
	}
}

func play(t *testing.T, n *node, words []string) {
	text := func(key string) string {
		for _, word := range words {
			if value, ok := strings.CutPrefix(word, key+"="); ok {
				return value
			}
		}
		return ""
	}
	number := func(key string) int {
		value, err := strconv.Atoi("0" + text(key))
		require.NoError(t, err)
		return value
	}
	worker := func(name string) (w control.WorkerID) {
		_, err := fmt.Sscan(strings.ReplaceAll(name, ".", " "), &w.Submission, &w.Generation, &w.Index)
		require.NoError(t, err)
		return w
	}
	switch words[0] {
	case "heartbeat":
		h := control.Heartbeat{
			Host:  control.Host{Name: words[1], Boot: int64(number("boot"))},
			Slots: number("slots"), Revision: uint64(number("revision")),
		}
		if text("exited") != "" {
			h.Exited = []control.Failure{{Worker: worker(text("exited")), Text: "it exited"}}
		}
		n.view.Hear(h)
	case "report":
		r := control.Report{
			Worker: worker(words[1]), Phase: control.Phase(slices.Index(phases, words[2])),
			Goal: control.Goal(max(0, slices.Index(goals, text("goal")))), Error: text("error"),
		}
		r.Stats.Ledger.Emitted = uint64(number("emitted"))
		n.view.Note(n.state, r)
	case "submit":
		n.commit(Submit{Submission: submission(words[1], number("workers"), number("slots"))})
	case "drain":
		n.commit(Drain{ID: control.ID(words[1]), At: n.now})
	case "tick":
		for range number("times") {
			n.tick()
		}
	case "freeze":
		n.now = n.now.Add(time.Duration(number("hours")) * time.Hour)
	case "fail-over":
		n.failOver()
	default:
		t.Fatalf("unknown step %q", words[0])
	}
}

func describe(c Command) string {
	switch c := c.(type) {
	case Join:
		return fmt.Sprintf("join %v", c.Host)
	case Leave:
		return fmt.Sprintf("leave %v", c.Host)
	case Assign:
		return fmt.Sprintf("assign generation %d to %v, tasks on %v", c.Generation, c.Hosts, c.Placement)
	default:
		return c.kind()
	}
}

func writeNews(b *strings.Builder, news News) {
	for _, o := range news.Orders {
		var workers []control.WorkerID
		for _, a := range o.Assignments {
			workers = append(workers, a.Worker)
		}
		fmt.Fprintf(b, "  orders for %v: revision %d, run %v\n", o.Host, o.Revision, workers)
	}
	for _, g := range news.Goals {
		fmt.Fprintf(b, "  goal for %v: %s\n", g.Worker, goals[g.Goal])
	}
	for _, s := range news.Statuses {
		fmt.Fprintf(b, "  status of %s: %s", s.ID, s.State)
		if s.State.Ended() {
			fmt.Fprintf(b, " after %v, emitted %d, drained %t", s.Elapsed, s.Stats.Ledger.Emitted, s.Drained)
		}
		if s.Failure != nil {
			fmt.Fprintf(b, " (%v: %s)", s.Failure.Worker, s.Failure.Text)
		}
		if s.Waiting != "" {
			fmt.Fprintf(b, " (%s)", s.Waiting)
		}
		b.WriteString("\n")
	}
}
