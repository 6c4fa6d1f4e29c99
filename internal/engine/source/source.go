// Package source is the role of a spout's task. It runs the user's spout, and has an [ingest.Feed] decide
// which of its tuples become roots. It sends those, counts how they end, and saves the spout's positions.
//
// Next, Listen, Observe and Commit may block, so each has a goroutine of its own. Event times and priorities
// are worked out on the goroutine of Next.
package source

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/gale-stream/gale/deadline"
	"github.com/gale-stream/gale/internal/base/guard"
	"github.com/gale-stream/gale/internal/engine/exchange"
	"github.com/gale-stream/gale/internal/engine/ingest"
	"github.com/gale-stream/gale/internal/engine/ingest/partition"
	"github.com/gale-stream/gale/internal/engine/lineage"
	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/tuning"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/spec/rank"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/spout"
)

const (
	// drainWait is how long a spout has to return from Next once its context has ended.
	drainWait = time.Second
	// closeLimit is how long it has to return from Close.
	closeLimit = 30 * time.Second
)

// Spout is the [task.Part] of a spout.
type Spout[T any] struct {
	New func() spout.Spout[T]
	// Type is the type of what New returns, as far as that is known before it is called.
	Type reflect.Type
	// eventTime, if set, gives the time that watermarks follow.
	eventTime  func(T) time.Time
	watermarks partition.Watermarks
	Mappings   []rank.Mapping[T]
}

// TakesTraffic reports whether the spout listens, or is a port that its worker serves.
func (part *Spout[T]) TakesTraffic() bool {
	return part.Type.Implements(reflect.TypeFor[spout.Listener]()) || part.Type.Implements(reflect.TypeFor[endpointer]())
}

// Assign makes each task a spout's.
func (part *Spout[T]) Assign(tasks []*task.Task) {
	ranker, sampler := &ranker[T]{mappings: part.Mappings}, new(sampler)
	for _, t := range tasks {
		c, g := t.Component, t.Env.Graph
		s := &source[T]{
			Task: t, part: part, partitions: partition.NewTable(c.Name, part.watermarks, rand.Uint64()),
			out:    exchange.NewRelay[T](&t.Port, spec.MainOutput),
			missed: exchange.NewRelay[spout.Root[T]](&t.Port, spec.MissedOutput),

			fullShadows: map[wire.TaskID]struct{}{}, bottleneck: c.ID, earliest: deadline.Never, tracer: tracer{sampler: sampler},
			suspects: newSuspects(g, c), listener: newListener(t), blamer: newBlamer(t),
		}
		s.follower = newFollower(t, s.blamer)
		s.feed = ingest.NewFeed(ingest.Config{
			Source: &c.Source, Epoch: g.Spec.Epoch, Rewound: t.Env.Origin.Rewound, Ageing: g.Spec.AgeingAfter(),
			Ranked: len(c.Mappings) > 0, Pooled: c.App >= 0, Rereads: t.Env.Origin.Policy.Rereads(c), Tasks: tasksOf(c.Downstream),
		}, (*host[T])(s), s.partitions)
		if !part.TakesTraffic() { // which promises to open beside another instance
			t.NoteCode(part.Type)
		}
		if c.Source.Port {
			s.requests = newRequests()
			s.intake.requests = s.requests
		}
		s.intake.init(t, s.partitions, ranker, part.eventTime)
		t.SetRole(s, task.Capabilities{
			Handlers: exchange.Handlers{Owner: s, Pauser: s}, Checkpointed: s, Reader: &s.intake, Listener: s.listener,
		})
	}
}

// source is the role of a spout's task.
type source[T any] struct {
	*task.Task
	part      *Spout[T]
	user      spout.Spout[T] // nil until it is open, and once it is being closed
	listener  *listener
	observer  *observer[T] // nil unless the spout is an Observer
	committer *committer   // nil unless the spout is a Committer
	requests  *requests    // nil unless the spout is a port
	out       *exchange.Relay[T]
	missed    *exchange.Relay[spout.Root[T]]

	phase phase
	// release tells the worker not to wait for the goroutine that calls Next, and overdue is how long Next has outstayed a drain.
	release func()
	overdue time.Duration

	intake     intake[T]
	incoming   ingest.Arrivals[T] // on the way from the intake to the feed
	partitions *partition.Table
	feed       *ingest.Feed[T]
	// takenIn is the epoch in which the feed last took anything.
	takenIn uint64
	// fullShadows holds the tasks whose shadow stores are full, or that hold all the detached tuples that they may.
	fullShadows map[wire.TaskID]struct{}
	undecoded   undecoded

	roots lineage.Roots[T]
	// earliest is no later than the time at which any root in flight is given up as silent. inquired is when
	// the tasks downstream were last asked about their overdue tuples.
	earliest, inquired deadline.Instant
	// bottleneck is the component that roots have lately spent longest on. Shedding is blamed on it.
	bottleneck uint16
	suspects   suspects
	accounts   accounts
	bookmark   bookmark
	tracer     tracer
	follower   *follower
	blamer     *blamer
}

// phase says how far a spout's task has come.
type phase uint8

const (
	unstarted phase = iota
	reading
	emptying // the feed has taken the last tuple
)

func (s *source[T]) Open(ctx context.Context) error {
	forgo := func() {
		s.adopt(spout.Func[T](func(c *spout.Call[T]) error { <-c.Context().Done(); return nil }))
	}
	return s.listener.begin(func() (spout.Listener, error) {
		user, err := s.open(ctx)
		if err != nil {
			return nil, err
		}
		s.adopt(user)
		listener, _ := user.(spout.Listener)
		return listener, nil
	}, forgo)
}

func (s *source[T]) open(ctx context.Context) (spout.Spout[T], error) {
	user := s.part.New()
	if user == nil {
		return nil, task.ErrNilInstance
	}
	if err := s.CheckOptions(user); err != nil {
		return nil, err
	}
	if opener, ok := user.(spout.Opener); ok {
		return user, opener.Open(ctx, s.Info())
	}
	return user, nil
}

// adopt makes an open spout the task's.
func (s *source[T]) adopt(user spout.Spout[T]) {
	s.Lock()
	defer s.Unlock()
	s.user = user
	if _, listens := user.(spout.Listener); listens {
		s.intake.follow(s.listener)
	}
	if s.listener.standby { // it may have started meanwhile
		s.Wake()
	}
	if observer, ok := user.(spout.Observer[T]); ok {
		s.observer = newObserver(s.Task, observer)
	}
	options := &s.Component.Source
	if committer, ok := user.(spout.Committer); ok && options.Resumes {
		s.committer = newCommitter(s.Task, committer)
	}
	s.roots.KeepValues = s.observer != nil || s.missed.HasReaders() || options.Shown || options.AtLeastOnce || options.Port
	s.sift()
}

// start starts calling Next.
func (s *source[T]) start() {
	env, b := s.Env, &s.bookmark
	s.phase, s.release = reading, env.Life.Track()
	s.feed.Start(s.Now)
	s.partitions.Start(maps.Keys(b.kept), env.Origin.Restored > 0 || env.Origin.Replacement(), wire.Nanos(b.horizon), s.Now)
	if s.committer != nil {
		env.Life.Go(s.committer.run)
		if b.how.CommitsAtEnd && s.Index == 0 {
			s.Log().Warn("records are acknowledged only when the run ends, since it keeps its state in memory alone; give --state")
		}
	}
	if s.observer != nil {
		env.Life.Go(func() { env.Life.FailOnGoexit(s.Component.Name, s.observer.run) })
	}
	if s.requests != nil {
		context.AfterFunc(env.Context(), s.loseRequests)
	}
	b.earlierEnd = max(b.earlierEnd, env.Peers.EndOf(s.ID))
	s.skipReplayed()
	read := s.intake.reader(s.user, b.from, b.how, b.earlierEnd)
	go func(release func()) {
		defer release()
		defer s.listener.quit()
		env.Life.FailOnGoexit(s.Component.Name, read)
	}(s.release)
}

func (s *source[T]) Step() bool {
	if s.phase == unstarted {
		if s.user == nil { // it is opened late
			return false
		}
		s.start()
	}
	s.ReadClock()
	s.blamer.notePause()
	if s.feed.CutDue(s.Now) {
		s.cut(false)
		return true
	}
	s.refill()
	shed := s.feed.Shed(s.Now)
	admitted := s.feed.AdmitRepeat(s.Now) || s.feed.Backlog() > 0 && s.feed.Admit(s.Now, s.held())
	s.advise()
	if s.feed.Overloaded() {
		tuning.NoteOverload()
	}
	if !admitted && s.feed.Backlog() > 0 {
		s.refused()
	}
	if s.phase == emptying && s.feed.Idle() && !s.Deferring() {
		if s.undecoded.all(s.feed.Taken()) && s.intake.Exhausted() {
			s.haltUndecoded()
		}
		if s.Halted() {
			return false
		}
		s.cut(true)
		s.close()
	}
	return shed || admitted
}

// refill gives the feed what the spout has emitted, if it has room.
func (s *source[T]) refill() {
	wanted, readAhead := s.feed.Wants()
	if !wanted || s.phase == emptying || s.awaitsObserver() {
		return
	}
	ended := s.intake.take(&s.incoming, readAhead)
	if ended {
		s.phase = emptying
	}
	if s.incoming.Len() == 0 {
		return
	}
	s.takenIn = s.feed.Epoch()
	s.Env.Activity.Note()
	if len(s.Component.Mappings) > 0 {
		for _, a := range s.incoming.All() {
			s.Profiler.Priorities.Add(a.Priority, uint64(a.Count))
		}
	}
	s.feed.Take(&s.incoming)
}

// held reports whether admission must wait: for a shadow store, the end of a pause, or a commit.
func (s *source[T]) held() bool {
	dependsOnCommits := s.committer != nil || s.Env.Origin.Policy.Rereads(s.Component)
	return len(s.fullShadows) > 0 && !s.Draining() || s.Paused() || dependsOnCommits && s.Env.Saver.Overdue(s.feed.Epoch())
}

// awaitsObserver reports whether the spout must read no further until Observe has caught up. The last
// tuples of an input that ends get further room, or a hung Observe would never meet its time limit.
func (s *source[T]) awaitsObserver() bool {
	if s.observer == nil || s.Component.Source.Live || !s.observer.full() {
		return false
	}
	ending := s.Draining() || s.intake.Exhausted()
	return !ending || s.observer.behind() >= maxUnobserved+ingest.MaxBacklog
}

func (s *source[T]) Pause(m *wire.Pause) {
	if m.Full {
		s.fullShadows[m.From], s.bottleneck = struct{}{}, s.Env.Graph.ByTask[m.From].ID
	} else {
		delete(s.fullShadows, m.From)
	}
}

func (s *source[T]) Alarm() deadline.Instant {
	if s.phase == unstarted {
		return deadline.Never
	}
	return s.feed.Alarm()
}

func (s *source[T]) Demand() queue.Demand { return s.feed.Demand() }

func (s *source[T]) Inspect(elapsed time.Duration) deadline.Instant {
	if s.phase == unstarted {
		return deadline.Never
	}
	if s.intake.outstays() {
		s.overdue += elapsed
	} else {
		s.overdue = 0
	}
	if s.overdue >= drainWait {
		s.leaveBehind()
	}
	due := s.expireSilent()
	if s.Draining() && s.phase == reading {
		return min(due, s.Now.Add(sched.InspectEvery))
	}
	return due
}

// leaveBehind goes on without a call of Next that has outstayed a drain.
func (s *source[T]) leaveBehind() {
	s.Log().Debug("the spout has not returned from Next, and is left behind")
	if s.intake.call.Holding() {
		s.Log().Warn("what the spout had emitted in that call is lost, and not in the ledger")
		s.accounts.lostUncounted(s.feed.Epoch())
	}
	s.release()
	s.intake.Unblock()
}

func (s *source[T]) Progress() (stats.TaskProgress, bool) {
	p := stats.TaskProgress{Epoch: s.feed.Unsettled()}
	if s.feed.InFlight() > 0 {
		p.Wait = stats.WaitRoots
	}
	if p.Epoch == s.feed.Epoch() && s.feed.CutWaits() {
		p.Work = s.feed.Passed()
		s.Port.ReportCredit(&p)
	}
	if s.awaitsObserver() { // the epochs since it last read do end, but are empty
		p.Epoch, p.Wait, p.Work = min(p.Epoch, s.takenIn), stats.WaitObserve, s.observer.observed.Load()
	}
	return p, true
}

// close ends a task whose roots all have their outcomes. Close may be slow, so it is not called
// on the executor.
func (s *source[T]) close() {
	s.Port.Flush()
	s.Finish()
	life := s.Env.Life
	closing := func(err error) error { return fmt.Errorf("closing %s: %w", s.Component.Name, err) }
	life.Go(func() {
		<-s.listener.quiet.Done()
		if s.observer != nil {
			if err := s.observer.finish(); err != nil {
				s.Abort(closing(err))
			}
		}
		if s.committer != nil {
			<-s.committer.done
		}
		hung := time.AfterFunc(closeLimit, func() { life.Fail(closing(fmt.Errorf("it had not returned after %v", closeLimit))) })
		defer hung.Stop()
		if closer, ok := s.takeCloser(); ok {
			if err := guard.Call(closer.Close); err != nil {
				s.Abort(closing(err))
			}
		}
		life.Finish()
	})
}

// takeCloser returns the spout, if it has a Close method that nobody has been given before.
func (s *source[T]) takeCloser() (closer io.Closer, ok bool) {
	s.Lock()
	defer s.Unlock()
	closer, ok = s.user.(io.Closer)
	s.user = nil
	return closer, ok
}

func (s *source[T]) Stop() {
	s.stopFollowing()
	if closer, ok := s.takeCloser(); ok {
		s.CloseQuietly(closer)
	}
}
