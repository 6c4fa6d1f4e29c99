//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"io"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/internal/state/store"
	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// posted is what the poster prints: its arguments, and the values that it has received.
type posted struct {
	Args     []string
	Values   []int
	Outcomes outcome.Ledger
}

// posterApp sends the numbers from 1 to --count to an outbox, ten a second. --from says which call sends them.
func posterApp(sink string) gale.App {
	var count int
	var from string
	var got posted
	return gale.App{
		Name: "poster", Usage: "[WORD...]",
		Flags: func(f *flag.FlagSet) {
			f.IntVar(&count, "count", 3, "")
			f.StringVar(&from, "from", "unresumable", "")
		},
		Build: func(b *topology.Builder, args []string) error {
			got.Args = args
			out := topology.AddOutbox(b, "out", func(n int) { got.Values = append(got.Values, n) })
			post := func(c *bolt.SinkCall, n int) error {
				time.Sleep(time.Second / 10)
				return out.Send(c.Context(), n)
			}
			newSpout := func() spout.Spout[int] { return &counting{last: int64(count)} }
			if from == "unresumable" {
				newSpout = spout.Values(upTo(count)...)
			}
			numbers := topology.AddSpout(b, "numbers", newSpout).Global()
			switch from {
			case "release":
				topology.AddSink(b, sink, numbers, bolt.Of(post), topology.Shadowed())
			case "end-of-release":
				topology.AddSink(b, sink, numbers, func() *gatherer { return &gatherer{post: post} }, topology.Shadowed())
			case "end-of-epoch":
				topology.AddSink(b, sink, numbers, func() *gatherer { return &gatherer{post: post} })
			default:
				topology.AddSink(b, sink, numbers, bolt.Of(post), topology.WaitsOnIO(1))
			}
			return nil
		},
		Print: func(w io.Writer, r *gale.Report, _ bool) error {
			got.Outcomes = r.Outcomes
			return json.NewEncoder(w).Encode(got)
		},
	}
}

// counting emits the numbers from 1 to last, and can resume.
type counting struct{ done, last int64 }

func (s *counting) Resume(_ context.Context, from spout.Positions) error {
	s.done = from["numbers"]
	return nil
}

func (s *counting) Next(c *spout.Call[int]) error {
	if s.done == s.last {
		return io.EOF
	}
	c.EmitAt(int(s.done+1), spout.Position{Partition: "numbers", Offset: s.done}, spout.Timing{})
	s.done++
	time.Sleep(time.Second / 8)
	return nil
}

// gatherer posts an epoch's numbers at its end. Its order follows the clock, so a second try has another.
type gatherer struct {
	post    func(*bolt.SinkCall, int) error
	numbers []int
}

func (g *gatherer) Execute(_ *bolt.SinkCall, n int) error {
	g.numbers = append(g.numbers, n)
	return nil
}

func (g *gatherer) EndEpoch(c *bolt.SinkCall, _ bolt.Epoch) error {
	numbers := g.numbers
	g.numbers = nil
	for _, i := range rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 0)).Perm(len(numbers)) {
		if err := g.post(c, numbers[i]); err != nil {
			return err
		}
	}
	return nil
}

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i+1)
	}
	return all
}

// poster runs [posterApp] on a farm, as the topology "p".
type poster struct {
	*farm
	binary string
}

func newPoster(t *simulation, f *farm) poster {
	install := func(name, sink string) string {
		return t.world.Install(name, func(p *world.Process) int { return posterApp(sink).Run(p.Context(), p.Args[1:], p.Stdout, p.Stderr) })
	}
	install("another", "renamed")
	return poster{f, install("poster", "post")}
}

func (p poster) submit(args ...string) *program.Process {
	return p.t.start(p.command("poster", append([]string{"submit", "--name", "p", "--binary", p.binary}, args...)...))
}

func (p poster) results(args ...string) *program.Process {
	return p.t.start(p.command("poster", append([]string{"results", "--name", "p"}, args...)...))
}

func (p poster) values(from *program.Process, status int) []int {
	p.t.Helper()
	return fromJSON[posted](p.t, from.Exits(status).Stdout).Values
}

func (p poster) stored() *control.Results {
	p.t.Helper()
	r, err := p.client.Results(p.t.Context(), control.Query{Name: "p"})
	require.NoError(p.t, err)
	return r
}

// hasSent waits until the store has so many values.
func (p poster) hasSent(n uint64) (r *control.Results) {
	p.t.Helper()
	program.Await(p.t, "values are stored", func() bool {
		r, _ = p.client.Results(p.t.Context(), control.Query{Name: "p"})
		return r != nil && r.Values.Sent >= n
	})
	return r
}

func TestResultsAreFetchedWhileItRunsAndAfterNimbusHasForgottenIt(t *testing.T) {
	simulated(t, func(t *simulation) {
		p := newPoster(t, startFarm(t, "a", "b"))
		assert.Contains(t, p.results().Exits(1).Stderr, `there are no results of "p"`)
		assert.Contains(t, p.submit("--count", "30", "--", "--word").Exits(0).Stderr, "for its results, run: poster results --name p --cluster "+p.file+"\n")

		following := p.results()
		p.hasSent(5)
		early := p.results("--partial")
		soFar := p.values(early, 1)
		assert.GreaterOrEqual(t, len(soFar), 5)
		assert.Equal(t, upTo(len(soFar)), soFar)
		assert.Contains(t, early.Stderr.String(), "p is still running")

		want := posted{Args: []string{"--word"}, Values: upTo(30), Outcomes: outcome.Ledger{Emitted: 30, Complete: 30}}
		assert.Equal(t, want, fromJSON[posted](t, following.Exits(0).Stdout))
		assert.Equal(t, want, fromJSON[posted](t, p.results("--count", "30", "--", "--word").Exits(0).Stdout))

		assert.Contains(t, p.results("--count", "31").Exits(2).Stderr, "submitted with other arguments")
		assert.Contains(t, p.results("--fresh").Exits(2).Stderr, "results starts none")
		assert.Contains(t, p.results("--id", "*").Exits(2).Stderr, `--id is "*"`)
		assert.Contains(t, t.start(p.command("another", "results", "--name", "p")).Exits(1).Stderr, `extra: sink "renamed"`)
		monitor := p.results("--cluster", filepath.Join(filepath.Dir(p.file), "monitor.json")).Exits(1)
		assert.Contains(t, monitor.Stderr, "monitor")

		time.Sleep(2 * time.Second) // in which the leader files them
		for _, supervisor := range p.supervisors {
			supervisor.Stop()
		}
		p.client.Conn.Close()
		p.nimbus.Stop()
		time.Sleep(store.ResultsLifetime - time.Hour)
		p.startNimbus()
		program.Await(t, "nimbus has forgotten it", func() bool { return len(p.status().Topologies) == 0 })
		assert.Equal(t, want, fromJSON[posted](t, p.results().Exits(0).Stdout))
	})
}

func TestResultsAreWholeAfterTheSubmitterAndTheOnlyNodeHaveDied(t *testing.T) {
	simulated(t, func(t *simulation) {
		p := newPoster(t, startFarm(t, "a", "b"))
		waiting := p.submit("--wait", "--count", "30")
		p.hasSent(5)
		waiting.Kill()
		following := p.results()
		p.hasSent(10)
		p.crashNimbus()
		assert.Equal(t, upTo(30), p.values(following, 0))
		assert.Positive(t, p.reaches(control.Finished).Stats.Undelivered)
	})
}

func TestResultsAreWholeAfterTheClusterHasGrownAndLostItsLeader(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a", "b")
		p := newPoster(t, f)
		p.submit("--count", "150").Exits(0)
		p.hasSent(5)

		addresses := []string{f.listen, t.nodeAddress(), t.nodeAddress()}
		credential := filepath.Join(filepath.Dir(f.file), access.CredentialFile)
		for i, name := range []string{"second", "third"} {
			dir := filepath.Join(f.dir, name)
			node := t.start(command("gale", "nimbus", "--name", name, "--dir", dir, "--listen", addresses[1+i],
				"--peers", strings.Join(addresses, ","), "--credential", credential))
			p.file = filepath.Join(dir, "cluster.json")
			p.awaitFile(node)
		}
		program.Await(t, "each node has the store", func() bool {
			return fromJSON[struct{ Copies int }](t, p.gale("node", "list", "--json")).Copies == 3
		})
		r := p.hasSent(p.stored().Values.Sent + 5)
		require.Equal(t, control.Running, r.Status.State)
		require.NotContains(t, []string{"second", "third"}, p.status().Leader)
		f.nimbus.Kill()

		p.reaches(control.Finished)
		assert.Equal(t, upTo(150), p.values(p.results(), 0))
	})
}

func TestEachValueIsReceivedOnceWhicheverWorkerIsKilled(t *testing.T) {
	for _, from := range []string{"execute", "end-of-epoch", "release", "end-of-release"} {
		t.Run(from, func(t *testing.T) {
			simulated(t, func(t *simulation) {
				p := newPoster(t, startFarm(t, "a", "b"))
				waiting := p.submit("--wait", "--count", "32", "--from", from)
				p.hasSent(1)
				following := p.results()
				var sent uint64
				for _, component := range []string{"post", "numbers", "post"} {
					r := p.hasSent(sent + 11)
					t.signalWorker(r.Status.Workers[holder(r.Status, component)].PID, syscall.SIGKILL)
					program.Await(t, "it has rewound", func() bool { return p.stored().Status.Generation > r.Status.Generation })
					sent = p.stored().Values.Sent
				}
				live := p.values(waiting, 0)
				assert.ElementsMatch(t, upTo(32), live)
				assert.Equal(t, live, p.values(following, 0))
				assert.Equal(t, live, p.values(p.results(), 0))
				assert.Greater(t, p.stored().Values.Sent, uint64(32), "calls were made again")
			})
		})
	}
}

func TestACallThatWaitsForTheStoreHasNotHung(t *testing.T) {
	simulated(t, func(t *simulation) {
		p := newPoster(t, startFarm(t, "a", "b"))
		p.submit("--count", "16", "--from", "release").Exits(0)
		p.hasSent(3)
		p.nimbus.Kill()
		time.Sleep(40 * time.Second)
		p.startNimbus()
		p.reaches(control.Finished)
		assert.Equal(t, upTo(16), p.values(p.results(), 0))
	})
}

func TestOnlyASubmissionsCurrentWorkersAddToItsResults(t *testing.T) {
	simulated(t, func(t *simulation) {
		p := newPoster(t, startFarm(t, "a", "b"))
		p.submit("--count", "20", "--from", "execute").Exits(0)
		old := p.hasSent(1).Status
		t.signalWorker(old.Workers[0].PID, syscall.SIGKILL)
		program.Await(t, "it has rewound", func() bool { return p.stored().Status.Generation == 2 })

		full, err := access.Load(p.file)
		require.NoError(t, err)
		for id, generation := range map[control.ID]uint64{old.ID: 1, "other": 2} {
			file, err := full.ForWorker(string(id))
			require.NoError(t, err)
			conn, err := file.Connect(t.system(), "stray")
			require.NoError(t, err)
			t.Cleanup(conn.Close)
			stray := control.OutboxMessage{From: control.WorkerID{Submission: old.ID, Generation: generation}, Number: 1000, Value: outbox.Value{Outbox: "stray"}}
			require.NoError(t, control.Publish(conn, id.KeepSubject(), stray))
		}
		assert.Equal(t, upTo(20), p.values(p.results(), 0)) // which has no such outbox
	})
}

func TestResultsThatLackValuesAreNotPrinted(t *testing.T) {
	simulated(t, func(t *simulation) {
		p := newPoster(t, startFarm(t, "a", "b"))
		p.submit("--count", "5", "--wait").Exits(0)
		id := p.hasSent(5).Status.ID
		blobs, err := store.Open(p.client.Conn)
		require.NoError(t, err)
		add := func(number uint64, name string, within store.Bound) {
			five, err := blobs.Value(t.Context(), id, 5)
			require.NoError(t, err)
			l := control.OutboxMessage{From: control.WorkerID{Submission: id}, Number: number, Value: outbox.Value{Outbox: name, Data: five.Data}}
			require.NoError(t, blobs.Append(t.Context(), &l, within, func() error { return nil }))
		}

		add(1, "unknown", store.OutboxBound)
		r := p.results().Exits(1)
		assert.Contains(t, r.Stderr, `the results lack 1 value that this program could not receive: the topology has no outbox "unknown"`)
		assert.Empty(t, r.Stdout)

		add(2, "out", store.Bound{Values: 4, Bytes: store.OutboxBound.Bytes})
		r = p.results().Exits(1)
		assert.Contains(t, r.Stderr, "the results lack 3 values, since the cluster keeps only a topology's latest 10,000, up to 64 MiB")
		assert.Empty(t, r.Stdout)
		assert.Equal(t, []int{4, 5, 5}, p.values(p.results("--partial"), 1))
	})
}

func TestEachVersionHasItsOwnResults(t *testing.T) {
	simulated(t, func(t *simulation) {
		p := newPoster(t, startFarm(t, "a", "b"))
		p.submit("--count", "20").Exits(0)
		p.awaitTopology("p", "has read its input", func(s *nimbus.Status) bool { return s.Outcomes.Emitted == 20 })
		p.submit("--count", "2", "--replace", "--fresh").Exits(0)
		latest := p.results()
		assert.Equal(t, upTo(2), p.values(latest, 0))

		id := regexp.MustCompile(`--id (\w+) prints the results of the version that it replaced`).FindStringSubmatch(latest.Stderr.String())
		require.NotNil(t, id, latest.Stderr.String())
		replaced := p.results("--id", id[1])
		assert.Equal(t, upTo(20), p.values(replaced, 0))
		assert.Contains(t, replaced.Stderr.String(), "a newer version has taken over")
	})
}
