package faults

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/chronicle"
	"github.com/gale-stream/gale/internal/testing/world"
	"github.com/gale-stream/gale/outcome"
)

// patience is how long each step of healing may take. It outlasts a drain that has to be cut short, and the
// minute for which a supervisor gets no work once it has been lost three times.
const patience = 2 * time.Minute

// await reports whether something happens within [patience].
func await(done func() bool) bool {
	for end := time.Now().Add(patience); !done(); time.Sleep(100 * ms) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}

// run is a scenario under way.
type run struct {
	*cluster
	job        Job
	outsides   []*outside
	submission control.Submission
	// ctx ends with the run. operations are an operator's commands that have not returned.
	ctx        context.Context
	operations sync.WaitGroup
	injector
	records chronicle.Reader

	mu sync.Mutex
	// versions holds the id of each submission, ledgers those that each has shown, and seen the latest list.
	versions []control.ID
	ledgers  map[control.ID][]outcome.Ledger
	seen     control.Cluster
	verdicts verdicts
}

// Run plays a scenario, and ends the input once the cluster has healed. The daemons and workers log to log.
func Run(t *testing.T, s Scenario, log io.Writer) (h History) {
	world.Run(t, s.Seed, func(t *testing.T, w *world.World) {
		var background sync.WaitGroup
		defer background.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()

		r := &run{cluster: startCluster(t, w, &s, log), job: s.Job, ctx: ctx, ledgers: map[control.ID][]outcome.Ledger{}}
		input, closeInput := context.WithCancel(ctx)
		defer closeInput()
		for _, p := range s.Job.Pipelines {
			o := newOutside(p)
			r.outsides = append(r.outsides, o)
			outsides.Store(p.Name, o)
			background.Go(func() { o.fill(input) })
		}
		r.submission = r.install(s.Job, r.outsides)
		r.letMove(s.Moves || s.MinSlots > 0)
		r.giveBounds(s.MinSlots)
		require.NoError(t, r.submit())
		background.Go(r.watch)
		background.Go(func() { r.records.Follow(ctx, r.client, jobName) })
		stopCallers, stopLookups := r.startRemoteCallers(), r.startLookups()

		for i := 0; i < len(s.Rounds) && h.Stuck == ""; i++ {
			r.play(s.Rounds[i])
			h.Stuck = r.heal()
		}
		if s.Calm != nil && h.Stuck == "" {
			h.Stuck = r.handOverCalmly(s.Calm)
		}
		if s.Jam != nil && h.Stuck == "" {
			h.Stuck = r.jam(s.Jam)
		}
		if s.BadHost > 0 && h.Stuck == "" {
			h.Stuck = r.spoilHost(s.BadHost)
		}
		if s.Clears && h.Stuck == "" {
			h.Stuck = r.clear()
		}
		lookUpStories := r.expectStories()
		if closeInput(); h.Stuck == "" {
			h.Stuck = r.finish()
		}
		stopCallers()
		stopLookups()
		lookUpStories()
		r.gather(&h)
		if h.Stuck == "" {
			h.Stuck = strings.Join(r.records.Check(ctx, r.client, jobName), "\n")
		}
		cancel()
		r.operations.Wait()
	})
	return h
}

// submit submits a version, and waits until it runs.
func (r *run) submit() error {
	s := r.submission
	s.ID, s.Replace = control.NewID(), true
	if _, err := r.client.Submit(r.ctx, s); err != nil {
		return err
	}
	r.mu.Lock()
	r.versions = append(r.versions, s.ID)
	r.mu.Unlock()
	_, err := r.client.Ready(r.ctx, s.ID, nil)
	return err
}

// watch looks at the cluster as a dashboard would.
func (r *run) watch() {
	for wait.For(r.ctx, time.Second) {
		cluster, err := r.client.List(r.ctx)
		if err != nil {
			continue
		}
		r.mu.Lock()
		r.seen = cluster
		r.verdicts.note(cluster.Topologies, r.outsides)
		for _, s := range cluster.Topologies {
			r.ledgers[s.ID] = append(r.ledgers[s.ID], s.Stats.Ledger)
		}
		r.mu.Unlock()
	}
}

// heal returns what does not happen although all faults have passed, or "".
func (r *run) heal() (stuck string) {
	r.note("the round is over")
	if !await(r.mended) {
		return "the daemons do not run again, or an operator's command does not return"
	}
	now := time.Now()
	for _, o := range r.outsides {
		if !await(func() bool { r.mended(); return o.hasFresh(now) }) {
			return "no new event comes out of pipeline " + o.Name
		}
		if !await(func() bool { r.mended(); return o.answersAgain(now) }) {
			return "no new request is answered beside pipeline " + o.Name
		}
		if !await(func() bool { r.mended(); return o.looksUpAgain(now) }) {
			return "no key can be looked up in pipeline " + o.Name
		}
	}
	if !r.awaitAll(func(s control.Status) bool { return s.Stall == nil }) {
		return "the status still tells of a stall"
	}
	return ""
}

// jam keeps up a fault until the status names it, and returns what does not happen, or "".
func (r *run) jam(f *Fault) (stuck string) {
	names := func(s control.Status) bool {
		if f.Kind == FullStore {
			return s.Stall != nil && strings.Contains(s.Stall.Text, "the store of checkpoints") && s.Health.Verdict == control.VerdictStalled
		}
		return s.Stall != nil && strings.HasSuffix(s.Stall.Component, "sink") && s.Health.Verdict == control.VerdictSinkDown
	}
	end := r.begin(f)
	if !r.awaitList(func(all []control.Status) bool { return slices.ContainsFunc(all, names) }) {
		return "the status does not name what holds the topology"
	}
	end()
	return r.heal()
}

// finish is heal for a topology whose input has ended.
func (r *run) finish() (stuck string) {
	r.drainPorts()
	if !r.awaitAll(func(s control.Status) bool { return s.State.Ended() }) {
		return "the topology does not end with its input"
	}
	return ""
}

// awaitAll reports whether something comes to hold for all versions.
func (r *run) awaitAll(holds func(control.Status) bool) bool {
	return r.awaitList(func(all []control.Status) bool {
		return !slices.ContainsFunc(all, func(s control.Status) bool { return !holds(s) })
	})
}

// awaitList reports whether something comes to hold for the list of versions.
func (r *run) awaitList(holds func([]control.Status) bool) bool {
	return await(func() bool {
		r.mended()
		r.mu.Lock()
		defer r.mu.Unlock()
		return holds(r.seen.Topologies)
	})
}

// gather completes the history.
func (r *run) gather(h *History) {
	ctx, cancel := context.WithTimeout(r.ctx, 10*time.Second)
	defer cancel()
	if h.Stuck != "" {
		h.Stuck += "\n" + r.describe()
	}
	r.mu.Lock()
	versions := r.versions
	h.Verdicts, h.Stuck = r.verdicts.changes, cmp.Or(h.Stuck, r.verdicts.wrong)
	for _, id := range versions {
		h.Ledgers = append(h.Ledgers, r.ledgers[id])
	}
	r.mu.Unlock()

	h.Records, h.Faults = map[string]*Record{}, int(r.struck.Load())
	for _, o := range r.outsides {
		o.with(func(record *Record) { h.Records[o.Name], h.Faults = new(*record), h.Faults+len(o.shown) })
	}
	for _, id := range versions {
		s, err := r.client.Watch(ctx, id, func(control.Status) {})
		if err == nil && s.Failure != nil && !s.Started.IsZero() {
			err = s.Failure
		}
		if err != nil {
			h.Stuck = cmp.Or(h.Stuck, fmt.Sprintf("version %d does not finish: %v", s.Version, err))
		}
		h.Deaths = h.Deaths || s.Restarts > 0 || s.Cut
		for i, o := range r.outsides {
			ledger, tally, record := s.Stats.Ledger, s.Stats.Tally, h.Records[o.Name]
			if len(s.Stats.Applications) > i {
				ledger, tally = s.Stats.Applications[i].Ledger, s.Stats.Applications[i].Tally
			}
			if o.Port.Tasks > 0 || o.Rules != "" {
				events := r.rootsOf(&s, o, "source")
				ledger, tally, record.PortLedger = events.Ledger, events.Tally, record.PortLedger.Plus(r.rootsOf(&s, o, portName).Ledger)
			}
			record.Ledger, record.Uncounted = record.Ledger.Plus(ledger), record.Uncounted || tally.Uncounted
		}
	}
}

// describe returns what an operator would see.
func (r *run) describe() string {
	var text strings.Builder
	for _, args := range [][]string{{"node", "list"}, {"list", "--all"}, {"status", jobName}} {
		args = append(append([]string{"gale"}, args...), "--cluster", r.file)
		r.world.Start(world.Command{Machine: "operator", Args: args, Stdout: &text, Stderr: &text}).Wait()
	}
	return text.String()
}
