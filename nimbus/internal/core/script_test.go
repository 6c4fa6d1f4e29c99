package core

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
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
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/outcome"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

var (
	phases = []string{"opening", "opened", "done", "concluded", "broken"}
	goals  = []string{"open", "run", "drain", "conclude"}
)

// script plays the parties around a leader, and writes down what that does.
type script struct {
	*node
	out strings.Builder
	// alive holds the supervisors that send a heartbeat in each tick, and heard what workers were told.
	alive    map[string]control.Heartbeat
	heard    map[control.WorkerID]control.Directive
	requests int
	// program is what all workers can do in a hand-over.
	program control.Succession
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
			s := &script{alive: map[string]control.Heartbeat{}, heard: map[control.WorkerID]control.Directive{}}
			s.node = newNode(t, func(c state.Command) { s.say("commit %s", s.describe(c)) })
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, "  ") {
					s.out.WriteString(line)
				}
				if step, ok := strings.CutPrefix(line, ">"); ok {
					s.play(strings.Fields(step))
					s.lead()
				}
			}
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(s.out.String()), 0o600))
				return
			}
			assert.Equal(t, string(want), s.out.String())
		})
	}
}

func (s *script) say(format string, args ...any) {
	fmt.Fprintf(&s.out, "  %s\n", strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n    "))
}

// words is a step: a verb, its objects, and settings of the form key=value or just key.
type words []string

func (w words) text(key string) string {
	for _, word := range w {
		if value, ok := strings.CutPrefix(word, key+"="); ok {
			return value
		}
	}
	return ""
}

func (w words) number(key string) int {
	n, _ := strconv.Atoi(w.text(key))
	return n
}

func (w words) has(key string) bool { return slices.Contains(w, key) }

func workerID(text string) (w control.WorkerID) {
	_, _ = fmt.Sscan(strings.NewReplacer(".", " ", "-", " ").Replace(text), &w.Submission, &w.Generation, &w.Index, &w.Incarnation)
	return w
}

func (s *script) play(w words) {
	switch w[0] {
	case "heartbeat":
		s.heartbeat(w)
	case "program":
		s.program = control.Succession{Able: true, Holds: w.has("holds"), Overlaps: w.has("overlaps")}
	case "silence":
		delete(s.alive, w[1])
	case "beacon":
		s.view.OnBeacon(strings.TrimPrefix(w[1], "own"))
	case "absent":
		s.view.OnAbsence(w[1])
	case "permit":
		s.view.OnPermitRequest(s.state, control.PermitRequest{Worker: workerID(w[1]), Run: true, Renewal: w.has("renewal"), Surrender: w.has("surrender")})
	case "report":
		s.report(w)
	case "submit":
		sub := submission(w[1], w.number("workers"), max(1, w.number("slots")))
		sub.Replace, sub.Wait, sub.Program.Platform = w.has("replace"), w.has("wait"), cmp.Or(w.text("platform"), platform)
		sub.Program.Binary = fmt.Sprintf("%064d", w.number("binary"))
		if w.has("rewind") {
			sub.Spec.Recovery, sub.Spec.Components[0].Source = spec.Rewind, spec.Source{Resumes: true}
		}
		sub.Spec.Components[0].Needs.Memory = int64(w.number("memory"))
		if w.has("local") {
			sub.Program = nil
		}
		s.ask(Admit(s.state, sub, s.now))
	case "status":
		t := s.state.Named(w[1])
		s.ask(s.view.RecordCounts(t), nil)
		status := s.view.Status(s.state, t, s.now)
		s.say("%s, version %d, workers %v", summarise(&status), status.Version, status.Workers)
	case "blobs":
		s.say("%s", strings.ReplaceAll(fmt.Sprint(slices.Sorted(maps.Keys(s.state.Blobs()))), "0", ""))
	case "tick":
		for range w.number("times") {
			s.beat()
		}
	case "pass": // while all workers repeat their reports
		for range Ticks(time.Duration(w.number("seconds")) * time.Second) {
			for _, seen := range s.view.workers {
				seen.tick = s.view.ticks
			}
			s.beat()
		}
	case "freeze":
		s.now = s.now.Add(time.Duration(w.number("hours")) * time.Hour)
	case "fail-over":
		s.failOver()
		for _, h := range s.alive {
			s.view.OnHeartbeat(s.state, h)
		}
	default:
		s.requests++
		s.ask(Decide(s.state, control.Change{
			ID: control.ID(cmp.Or(w.text("id"), fmt.Sprint("r", s.requests))), Target: control.ID(w[1]), Action: control.Action(w[0]),
			Within: time.Duration(w.number("seconds")) * time.Second, Resize: control.Resize{Workers: w.number("workers")},
		}, s.now))
	}
}

// beat lets a tick pass, in which the supervisors that are alive send a heartbeat.
func (s *script) beat() {
	s.tick()
	for _, h := range s.alive {
		s.view.OnHeartbeat(s.state, h)
	}
	s.lead()
}

func (s *script) ask(commands []state.Command, refusal error) {
	if s.request(commands, refusal) != nil {
		s.say("refused: %v", refusal)
	}
}

func (s *script) heartbeat(w words) {
	h, known := s.alive[w[1]]
	if boot := int64(w.number("boot")); !known || w.text("slots") != "" {
		h = heartbeatOf(w[1], w.number("slots"))
		h.Host.Boot, h.Memory = boot, int64(w.number("memory"))
	}
	h.Leaving = w.has("leaving")
	if w.text("protocol") != "" {
		h.Protocol = w.number("protocol")
	}
	if w.has("behind") {
		h.Revision = 0
	}
	if id := w.text("runs"); id != "" {
		h.Processes = []control.Process{{Worker: workerID(id), PID: 4242, Output: w.text("output")}}
	}
	if id := w.text("alive"); id != "" {
		h.Alive = []control.WorkerID{workerID(id)}
	}
	if id := w.text("exited"); id != "" {
		h.Exited = []control.Failure{{Worker: workerID(id), Text: "it exited", Output: w.text("output")}}
	}
	if !known || h.Host.Boot >= s.alive[w[1]].Host.Boot {
		s.alive[w[1]] = h
	}
	s.view.OnHeartbeat(s.state, h)
}

// report sends one from each of the workers named, which have heard all unless they are behind.
func (s *script) report(w words) {
	phase := slices.IndexFunc(phases, w.has)
	for _, name := range w[1:slices.Index(w, phases[phase])] {
		r := control.Report{Worker: workerID(name), Phase: control.Phase(phase), Error: w.text("error"), Exhausted: w.has("exhausted")}
		if heard := s.heard[r.Worker]; !w.has("behind") {
			r.Goal, r.Revision, r.Committed = heard.Goal, heard.Revision, heard.Committed
		}
		r.Succession = s.program
		r.Succession.Following, r.Succession.Occupied = w.has("following") || w.has("listening"), w.has("occupied")
		r.Succession.Listening = w.has("listening")
		if epoch := w.number("saved"); epoch > 0 {
			r.Saves = []checkpoint.Save{{Epoch: uint64(epoch)}}
		}
		if r.Worker.Index == 0 {
			r.Stats.Ledger.Emitted = uint64(w.number("emitted"))
			r.Stats.Ledger.Complete = uint64(w.number("emitted") - w.number("unsettled"))
		}
		if w.text("reading") != "" {
			r.Stats.Components = []stats.Component{{Roots: stats.Roots{Ledger: outcome.Ledger{Emitted: uint64(w.number("reading"))}}}}
		}
		r.Succession.Exclusive, r.Succession.InOpen = w.text("exclusive"), w.has("in-open")
		if sink := w.text("sink"); sink != "" {
			r.Built = new(submission("built", 1, 1).Spec)
			r.Built.Components[1].Name = sink
		}
		s.view.OnReport(s.state, r)
	}
}

func (s *script) lead() {
	news := s.reconcile()
	for _, o := range news.Orders {
		if h, ok := s.alive[o.Host.Name]; ok {
			h.Revision = o.Revision
			s.alive[o.Host.Name] = h
		}
		var workers []string
		for _, a := range o.Assignments {
			workers = append(workers, a.Worker.String()+when(a.Standby, "(standby)"))
		}
		s.say("orders for %s: run %v%s", o.Host.Name, workers, when(o.Released, ", released"))
	}
	for _, d := range news.Directives {
		if old := s.heard[d.Worker]; d.Goal > control.Open || old.Paused != d.Paused {
			s.say("tell %v: %s%s%s", d.Worker, goals[d.Goal], when(d.Paused, ", paused"),
				when(slices.Max(d.Incarnations) > 0, fmt.Sprint(", incarnations ", d.Incarnations)))
		}
		if old := s.heard[d.Worker]; d.Goal == control.Open && s.program.Able {
			s.sayStandby(d, &old)
		}
		s.heard[d.Worker] = d.Directive
	}
	for _, r := range s.view.Grants(s.state) {
		s.say("permit %v to %s", r.Worker, cmp.Or(when(r.Run, "run"), "stand by"))
	}
	for _, w := range news.Dismissed {
		s.say("dismiss %v", w)
	}
	for _, status := range news.Statuses {
		s.say("%s", summarise(&status))
	}
}

// sayStandby writes down what is new in the directive of a worker that has yet to run.
func (s *script) sayStandby(d Directive, old *control.Directive) {
	if d.Final && !old.Final && old.Revision > 0 {
		s.say("tell %v: load epoch %d, the last", d.Worker, d.From.Epoch)
	} else if d.From.Epoch > old.From.Epoch {
		s.say("tell %v: follow to epoch %d", d.Worker, d.From.Epoch)
	}
	if d.Listen && !old.Listen {
		s.say("tell %v: listen", d.Worker)
	}
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (s *script) describe(c state.Command) string {
	switch c := c.(type) {
	case state.Join:
		return fmt.Sprintf("join %v%s", c.Host, when(c.Leaving, ", leaving"))
	case state.Leave:
		return fmt.Sprintf("leave %v", c.Host)
	case state.Assign:
		return fmt.Sprintf("assign generation %d to %v, tasks on %v", s.state.Topologies[c.ID].Generation, c.Hosts, c.Placement)
	case state.Prepare:
		return fmt.Sprintf("prepare generation %d on %v", c.Generation+c.Discarded+1, c.Hosts)
	case state.Discard:
		return "discard" + when(c.Abandon, " and abandon") + when(c.Cause != nil, fmt.Sprint(": ", c.Cause))
	case state.Switch:
		return "switch" + when(c.Overlap, " and overlap")
	case state.Vacate:
		return fmt.Sprintf("vacate %v: %v", c.Cause.Worker, &c.Cause)
	case state.Launch:
		return fmt.Sprintf("launch %v on %v", c.Worker, c.Host)
	case state.Retire:
		return "retire" + when(c.Revert, " and revert") + when(c.Cause != nil, fmt.Sprint(": ", c.Cause))
	case state.SetHealth:
		return "verdict " + string(c.Health.Verdict)
	case state.Forget:
		return fmt.Sprint("forget ", c.ID)
	default:
		return state.KindOf(c)
	}
}

func summarise(s *control.Status) string {
	ledger := s.Stats.Ledger
	return fmt.Sprintf("%s is %s", s.ID, s.State) +
		when(ledger.Emitted > 0, fmt.Sprintf(", emitted %d, lost %d", ledger.Emitted, ledger.Lost)) +
		when(s.Stats.Tally.Uncounted, " and more") +
		when(s.Drained, ", drained") + when(s.Cut, ", cut") + when(s.Rebalance.Pending, ", rebalancing") +
		when(s.ReplacedBy != "", fmt.Sprint(", replaced by ", s.ReplacedBy)) + when(s.Gap > 0, fmt.Sprint(", gap ", s.Gap)) +
		when(s.GapCut, ", after a cut drain") +
		when(s.Waiting != "", ": "+s.Waiting) + when(s.Failure != nil, fmt.Sprint(": ", s.Failure))
}
