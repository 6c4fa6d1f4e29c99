package core

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/nimbus/internal/state"
	"github.com/gale-stream/gale/outcome"
)

// invariants checks a leader after each command and each announcement.
type invariants struct {
	*node
	// ledgers holds the latest that clients have seen, and kept the names that must stay alive.
	ledgers map[control.ID]outcome.Ledger
	kept    map[string]bool
	// orders holds the latest to each supervisor.
	orders map[control.Host]control.Orders
}

// checkSlots sees that hosts have room for their workers, whichever version of each topology runs.
func (a *invariants) checkSlots(hosts ...control.Host) {
	for _, host := range hosts {
		need := map[string]int{}
		for t := range state.Generations(slices.Collect(maps.Values(a.state.Topologies))) {
			n := 0
			for i := range t.Workers {
				if t.Workers[i].Host == host {
					n += t.Slots
					need[t.Spec.Name] = max(need[t.Spec.Name], n)
				}
			}
		}
		total := 0
		for _, n := range need {
			total += n
		}
		require.LessOrEqual(a.t, total, slotsEach, "%v has given a slot twice", host)
	}
}

func (a *invariants) checkState() {
	flowing, kept := map[string]bool{}, map[string]bool{}
	for _, t := range a.state.Topologies {
		if name := t.Spec.Name; t.Flowing() {
			require.False(a.t, flowing[name], "two versions of %s run at once", name)
			flowing[name] = true
		}
		kept[t.Spec.Name] = kept[t.Spec.Name] || t.Live() && t.Stage.Established()
	}
	for name := range a.kept {
		require.True(a.t, kept[name], "%s has ended, and nobody killed it", name)
	}
	for _, supervisor := range a.state.Supervisors {
		a.checkSlots(supervisor.Host)
	}
}

// see checks the ledgers that a client is shown.
func (a *invariants) see(statuses []control.Status) {
	for i := range statuses {
		id, now := statuses[i].ID, statuses[i].Stats.Ledger
		before := a.ledgers[id]
		if now.Emitted < before.Emitted || now.Complete < before.Complete || now.Lost < before.Lost ||
			now.Settled() > now.Emitted || statuses[i].State.Ended() && now.InFlight() > 0 {
			require.Fail(a.t, "the ledger is wrong", "%s is %s with %+v, after %+v", id, statuses[i].State, now, before)
		}
		a.ledgers[id] = now
	}
}

// checkOrders sees that orders fit the slots, and change only with their revision: a supervisor
// ignores a revision that it has had.
func (a *invariants) checkOrders(orders control.Orders) {
	busy := 0
	for _, assignment := range orders.Assignments {
		if !assignment.Standby {
			busy += assignment.Slots
		}
	}
	if busy > slotsEach {
		require.Fail(a.t, "a slot is given twice", "%+v", orders)
	}
	same := func(x, y control.Assignment) bool { return x.Worker == y.Worker && x.Standby == y.Standby }
	if before := a.orders[orders.Host]; orders.Revision <= before.Revision && !slices.EqualFunc(before.Assignments, orders.Assignments, same) {
		require.Fail(a.t, "orders have changed without a new revision", "%+v after %+v", orders, before)
	}
	a.orders[orders.Host] = orders
}

// checkDirectives sees that workers which stand by neither run nor get their last checkpoint before those that they take
// over from have ended, unless they may overlap.
func (a *invariants) checkDirectives(directives []Directive) {
	for _, d := range directives {
		t := a.state.Topologies[d.Worker.Submission]
		if d.Worker.Generation > t.Generation {
			t = t.Upcoming()
		}
		if a.state.IsStandby(t) {
			require.False(a.t, d.Final, "%v is given its last checkpoint too soon", d.Worker)
			require.True(a.t, d.Goal == control.Open || a.view.report(d.Worker).Succession.Overlaps, "%v runs too soon", d.Worker)
		}
	}
}

// unsettled says why news does not tell the supervisors to run all that is live and nothing else,
// and each worker to run. All of them must be behind.
func (a *invariants) unsettled(news Messages) string {
	ordered, directed := map[control.WorkerID]control.Host{}, map[control.WorkerID]control.Goal{}
	for _, orders := range news.Orders {
		for _, assignment := range orders.Assignments {
			ordered[assignment.Worker] = orders.Host
		}
	}
	for _, d := range news.Directives {
		directed[d.Worker] = d.Goal
	}
	for _, t := range a.state.Topologies {
		if !t.Live() {
			continue
		}
		if t.Stage != state.Running || t.Rebalance.Pending || t.MakingWay {
			return fmt.Sprintf("%s is %s %s", t.ID, t.Stage.Public(), t.Waiting)
		}
		for i, w := range t.Workers {
			id := t.WorkerID(i)
			if host, ok := ordered[id]; !ok || host != w.Host || a.state.Leaving(host) || directed[id] != control.Run {
				return fmt.Sprintf("%v is not told to run", id)
			}
			delete(ordered, id)
		}
	}
	return when(len(ordered) > 0, "stale workers are left")
}
