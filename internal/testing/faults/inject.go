package faults

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/testing/chronicle"
	"github.com/gale-stream/gale/internal/testing/world"
)

// injector is the faults that have begun and not ended. Only the test's goroutine uses it, but for the counts.
type injector struct {
	down    []string // machines
	frozen  []*world.Process
	damaged []damage
	// struck counts the faults that have found something to strike, but for those in user code.
	struck atomic.Int64
	// fullStores and pauses count those faults, and pending the operator's commands that have not returned.
	fullStores, pauses, pending atomic.Int64
}

type damage struct {
	from, to string
	state    world.Link
}

// play begins and ends each fault at its time.
func (r *run) play(round []Fault) {
	type step struct {
		at  time.Duration
		act func()
	}
	var steps []step
	for _, f := range round {
		var end func()
		steps = append(steps, step{f.At, func() { end = r.begin(&f) }}, step{f.At + f.For, func() { end() }})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	began := time.Now()
	for _, s := range steps {
		for r.restartDaemons(); time.Since(began) < s.at; r.restartDaemons() {
			time.Sleep(min(s.at-time.Since(began), 200*ms))
		}
		s.act()
	}
}

// restartDaemons starts those that have exited and are not to stay down, as an init system would.
func (r *run) restartDaemons() (allRun bool) {
	allRun = true
	for _, machine := range r.machines {
		if p := r.daemons[machine]; p.Gone() && !slices.Contains(r.down, machine) {
			r.start(machine)
		} else if !p.Alive() || p.Interrupted() {
			allRun = false
		}
	}
	return allRun
}

func (r *run) mended() bool { return r.restartDaemons() && r.pending.Load() == 0 }

// begin begins a fault, and returns what ends it.
func (r *run) begin(f *Fault) (end func()) {
	machine := f.Target
	if machine == leader {
		machine = r.leader()
	}
	r.note("%s %s %s for %v", f.Kind, machine, f.Peer, f.For)
	switch f.Kind {
	case KillWorker, FreezeWorker:
		return r.strikeWorker(f)
	case Kill:
		r.strike(r.daemons[machine]).Kill()
		if slices.Contains(r.commands[machine].Args, "supervisor") {
			r.records.Note(func(a *chronicle.Acts) {
				a.Supervisors = append(a.Supervisors, chronicle.Kill{Of: machine, At: time.Now()})
			})
		}
		return hold(&r.down, machine, func() {})
	case Stop:
		r.strike(r.daemons[machine]).Interrupt()
		return hold(&r.down, machine, func() {})
	case Freeze:
		return r.freeze(r.strike(r.daemons[machine]))
	case Isolate:
		return r.isolate(machine)
	case CutLink:
		return r.damage(damage{machine, f.Peer, world.Cut}, damage{f.Peer, machine, world.Cut})
	case CutOneWay:
		return r.damage(damage{machine, f.Peer, world.Cut})
	case LossyLink:
		return r.damage(damage{machine, f.Peer, world.Lossy}, damage{f.Peer, machine, world.Lossy})
	case FullStore:
		return r.toggle(&r.fullStores, r.job.stores(), func(on bool) error { return r.refuseWrites(r.ctx, on) })
	case FullDisk:
		return r.fillDisk(machine)
	case Pause:
		return r.toggle(&r.pauses, true, r.pause)
	case Rebalance:
		r.command(func() error { return r.rebalance(f.Which) })
	case Replace:
		r.command(r.submit)
	default:
		return r.outsides[slices.IndexFunc(r.outsides, func(o *outside) bool { return o.Name == f.Target })].suffer(f)
	}
	return func() {}
}

func (r *run) note(format string, args ...any) {
	fmt.Fprintf(r.log, "%-9s time=%s %s\n", "FAULT", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// leader returns the node that led at the last look.
func (r *run) leader() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(strings.ReplaceAll(r.seen.Leader, "-", "."), nodeName(0))
}

// hold puts an item in a list until end is called, and calls changed after both.
func hold[T comparable](list *[]T, item T, changed func()) (end func()) {
	*list = append(*list, item)
	changed()
	return func() {
		i := slices.Index(*list, item)
		*list = slices.Delete(*list, i, i+1)
		changed()
	}
}

// strike counts a fault of a process, unless that is dead already.
func (r *run) strike(p *world.Process) *world.Process {
	if p.Alive() {
		r.struck.Add(1)
	}
	return p
}

func (r *run) strikeWorker(f *Fault) (end func()) {
	workers := r.workers()
	if len(workers) == 0 {
		return func() {}
	}
	victim := r.strike(workers[f.Which%len(workers)])
	r.note("which is pid %d", victim.PID())
	if f.Kind == FreezeWorker {
		return r.freeze(victim)
	}
	victim.Kill()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records.Note(func(a *chronicle.Acts) { a.KillWorker(victim.PID(), &r.seen, time.Now()) })
	return func() {}
}

func (r *run) freeze(p *world.Process) (end func()) {
	return hold(&r.frozen, p, func() {
		if slices.Contains(r.frozen, p) {
			p.Freeze()
		} else {
			p.Thaw()
		}
	})
}

func (r *run) isolate(machine string) (end func()) {
	var cuts []damage
	for _, other := range r.machines {
		if other != machine {
			cuts = append(cuts, damage{machine, other, world.Cut}, damage{other, machine, world.Cut})
		}
	}
	return r.damage(cuts...)
}

// damage gives each link the worst state that any fault asks for.
func (r *run) damage(all ...damage) (end func()) {
	r.struck.Add(1)
	var ends []func()
	for _, d := range all {
		ends = append(ends, hold(&r.damaged, d, func() {
			state := world.Whole
			for _, other := range r.damaged {
				if other.from == d.from && other.to == d.to {
					state = max(state, other.state)
				}
			}
			r.world.SetLink(d.from, d.to, state)
		}))
	}
	return func() {
		for _, end := range ends {
			end()
		}
	}
}

// beside runs f beside the faults. The cluster is not mended before it returns.
func (r *run) beside(f func()) {
	r.pending.Add(1)
	r.operations.Go(func() {
		defer r.pending.Add(-1)
		f()
	})
}

// command runs an operator's command, which nimbus may refuse.
func (r *run) command(f func() error) {
	r.beside(func() {
		if err := f(); err != nil {
			r.note("a command failed: %v", err)
		} else {
			r.struck.Add(1)
		}
	})
}

// toggle turns something on for as long as any fault that count counts lasts. The fault has struck if
// it matters to the job, and that was done in time.
func (r *run) toggle(count *atomic.Int64, matters bool, set func(on bool) error) (end func()) {
	follow := func() (on bool) {
		for r.ctx.Err() == nil {
			if on = count.Load() > 0; set(on) == nil && on == (count.Load() > 0) {
				break
			}
			wait.For(r.ctx, 100*ms)
		}
		return on
	}
	count.Add(1)
	r.beside(func() {
		if follow() && matters {
			r.struck.Add(1)
		}
	})
	return func() {
		count.Add(-1)
		r.beside(func() { follow() })
	}
}

// pause pauses or resumes the job, and fails if a newer version has taken over meanwhile.
func (r *run) pause(on bool) error {
	change := r.client.Resume
	if on {
		change = r.client.Pause
	}
	s, err := change(r.ctx, jobName)
	if on {
		r.records.Note(func(a *chronicle.Acts) { a.Pause(s.State, time.Now()) })
	}
	return err
}

// rebalance changes the number of workers, and of the tasks that hold keyed state.
func (r *run) rebalance(which int) error {
	name := aggregateName
	if len(r.outsides) > 1 {
		name = r.outsides[0].Name + "." + name
	}
	_, err := r.client.Rebalance(r.ctx, jobName, control.Resize{Workers: 1 + which%3, Parallelism: map[string]int{name: 1 + which%4}})
	return err
}
