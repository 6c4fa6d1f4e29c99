package core

import (
	"maps"
	"slices"
)

// OwnBeacon is the name of the beacon that the leader sends to itself.
const OwnBeacon = ""

const (
	// A broker has failed once its node's beacon is more than beaconTimeout ticks old.
	beaconTimeout = 3
	// A supervisor that has been silent for more than callAfter ticks is called in each tick. One that is merely slow or
	// frozen is still connected to NATS. One that is not, at maxAbsences calls, has exited.
	callAfter, maxAbsences = 1, 4
)

// OnBeacon notes that a node's broker works. When a broker falls silent, so may all who were using it.
func (v *View) OnBeacon(node string) { v.beacons[node] = v.ticks }

// timedOut reports whether more than limit ticks have passed since the given tick, and since a broker has failed.
func (v *View) timedOut(since, limit uint64) bool {
	return v.timeout > 0 && v.ticks > max(since, v.brokerFailed)+limit
}

// forgetSilent notes the failure of brokers, and gives up the supervisors that have timed out.
func (v *View) forgetSilent() {
	maps.DeleteFunc(v.beacons, func(node string, tick uint64) bool {
		lapsed := v.ticks-tick > beaconTimeout
		if lapsed {
			v.brokerFailed = v.ticks
		}
		return lapsed && node != OwnBeacon // a leader that cannot hear itself times nobody out
	})
	maps.DeleteFunc(v.heartbeats, func(_ string, h *heartbeat) bool { return v.timedOut(h.tick, v.timeout) })
}

// Calls returns the supervisors of which the leader is to find out, once in this tick, whether they are connected.
func (v *View) Calls() (names []string) {
	for name, h := range v.heartbeats {
		if v.timedOut(h.tick, callAfter) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// OnAbsence notes that a supervisor was not connected when it was called. That counts only if no broker has failed or
// fallen silent since its last heartbeat, since the supervisor may be looking for another.
func (v *View) OnAbsence(name string) {
	h := v.heartbeats[name]
	if h == nil || h.tick < v.brokerFailed {
		return
	}
	h.absences++
	silent := func(beacon uint64) bool { return beacon <= h.tick+callAfter }
	if h.absences >= maxAbsences && !slices.ContainsFunc(slices.Collect(maps.Values(v.beacons)), silent) {
		delete(v.heartbeats, name)
		v.dirty = true
	}
}
