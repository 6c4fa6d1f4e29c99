//go:build unix

package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// addProgram adds a program whose topology follows from the process that builds it.
func (s *simulation) addProgram(name string, wire func(*topology.Builder, *world.Process)) {
	s.binaries[name] = s.world.Install(name, func(p *world.Process) int {
		app := gale.App{Name: name, Build: func(b *topology.Builder, _ []string) error { wire(b, p); return nil }}
		return app.Run(p.Context(), p.Args[1:], p.Stdout, p.Stderr)
	})
}

const manyNumbers = 6000

// slowNumbers is a stream that lasts for some rounds of a trial, from components that declare nothing.
func slowNumbers(b *topology.Builder) topology.Stream[int] {
	all := make([]int, manyNumbers)
	for i := range all {
		all[i] = i + 1
	}
	in := topology.AddSpout(b, "numbers", spout.Values(all...), topology.Parallelism(2))
	return topology.AddBolt(b, "slow", in.Shuffle(), bolt.Map(func(n int) (int, error) {
		time.Sleep(3 * time.Millisecond)
		return n, nil
	}))
}

// sender passes numbers to the submitter.
type sender struct{ to topology.Outbox[int] }

func (s sender) Execute(c *bolt.SinkCall, n int) error { return s.to.Send(c.Context(), n) }

func addSender(b *topology.Builder, in topology.Stream[int], out io.Writer) {
	to := topology.AddOutbox(b, "out", func(n int) { fmt.Fprintf(out, "got %d\n", n) })
	topology.AddSink(b, "send", in.Global(), func() sender { return sender{to} }, topology.Shadowed())
}

// adder takes any last epoch for the end of its input.
type adder struct{ sum *bolt.State[bool, int] }

func (a adder) Execute(_ *bolt.Call[int], n int) error {
	a.sum.Set(true, a.sum.Get(true)+n)
	return nil
}

func (a adder) EndEpoch(c *bolt.Call[int], e bolt.Epoch) error {
	if sum, _ := a.sum.Peek(true); e.Last {
		c.Cumulative()
		c.Emit(sum)
	}
	return nil
}

func TestAProgramThatDeclaresNothingIsMovedOnlyIfItStaysExact(t *testing.T) {
	simulated(t, func(t *simulation) {
		const sum = manyNumbers * (manyNumbers + 1) / 2
		t.addProgram("stateless", func(b *topology.Builder, p *world.Process) {
			addSender(b, topology.AddBolt(b, "few", slowNumbers(b).Shuffle(), bolt.Filter(func(n int) bool { return n%3000 == 1 })), p.Stdout)
		})
		t.addProgram("keyed", func(b *topology.Builder, p *world.Process) {
			addSender(b, topology.AddStateful(b, "add", slowNumbers(b).Global(), func(s *bolt.State[bool, int]) adder { return adder{s} }), p.Stdout)
		})
		t.addProgram("closure", func(b *topology.Builder, p *world.Process) {
			seen, total := 0, 0
			addSender(b, topology.AddBolt(b, "add", slowNumbers(b).Global(), bolt.Of(func(c *bolt.Call[int], n int) error {
				if seen, total = seen+1, total+n; seen == manyNumbers {
					c.Emit(total)
				}
				return nil
			})), p.Stdout)
		})
		c, _ := startDev(t, t.TempDir(), "--classes", "quick,slow", "--slots", "1")
		for name, want := range map[string]struct {
			got    []string
			status string
		}{
			"stateless": {[]string{"got 1", "got 3001"}, `moves it automatically .* It has made \d moves`},
			"keyed":     {[]string{fmt.Sprint("got ", sum)}, `moves it automatically .* It has made \d moves`},
			"closure":   {[]string{fmt.Sprint("got ", sum)}, `are pinned.\n  the bolt add is a function that may hold memory .* topology.Movable`},
		} {
			var got []string
			for line := range strings.Lines(succeed(t, c.command(name, "submit", "--slots", "1", "--wait"))) {
				if strings.HasPrefix(line, "got ") {
					got = append(got, strings.TrimSpace(line))
				}
			}
			assert.ElementsMatch(t, want.got, got, name)
			assert.EqualValues(t, manyNumbers, c.awaitState(name, "finished").Outcomes.Complete, name)
			assert.Regexp(t, want.status, c.gale("status", name), name)
		}
	})
}

func TestASupervisorThatCannotStartWorkersIsAvoided(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir(), "--classes", "plain", "--slots", "2")
		dir := t.TempDir()
		c.startSupervisor("broken", dir, 8) // the roomiest, and so the first choice
		blobs := filepath.Join(dir, "blobs")
		require.NoError(t, os.RemoveAll(blobs))
		require.NoError(t, os.WriteFile(blobs, nil, 0o600))

		c.submit("p", "--workers", "1")
		assert.NotEqual(t, "broken", c.awaitFlow("p").Workers[0].Supervisor)
		const why = `p avoids the supervisor broken until [\d:]+ UTC, since its workers have failed there: .*not a directory`
		assert.Regexp(t, why, c.gale("status", "p"))
		assert.Regexp(t, `(?m)^broken .* avoided$(?s:.*)`+why, c.gale("status"))
	})
}
