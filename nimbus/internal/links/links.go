// Package links works out, from the beacons that the nodes of nimbus send each other through NATS, which links between
// them are down, which of their servers clients are to use, and when no node can be leading.
//
// The package is pure. It counts time in ticks, one for each beacon that its own node sends.
package links

import (
	"maps"
	"slices"
)

const (
	// A node is heard while its latest beacon is at most heardFor ticks old. What that says of its leader holds for freshFor.
	heardFor, freshFor = 4, 1
)

// Beacon is what a node tells the others in each tick. Nodes are named by their ids.
type Beacon struct {
	From string `json:"from"`
	// Follows is the node that it takes for the leader, if any.
	Follows string `json:"follows,omitempty"`
	// Hears lists the nodes whose beacons reach it, itself too.
	Hears []string `json:"hears,omitempty"`
}

// Table is what one node has heard. The zero value has heard nothing.
type Table struct {
	ticks  uint64
	latest map[string]entry
}

type entry struct {
	Beacon
	tick uint64
}

// Take records a beacon.
func (t *Table) Take(b Beacon) {
	if t.latest == nil {
		t.latest = map[string]entry{}
	}
	t.latest[b.From] = entry{b, t.ticks}
}

// Tick forgets the nodes that have fallen silent, and returns the others in order.
func (t *Table) Tick() (heard []string) {
	t.ticks++
	maps.DeleteFunc(t.latest, func(_ string, e entry) bool { return t.ticks-e.tick > heardFor })
	return slices.Sorted(maps.Keys(t.latest))
}

// hears reports whether a has said that it hears b.
func (t *Table) hears(a, b string) bool { return slices.Contains(t.latest[a].Hears, b) }

// Serving returns the leader and as many other nodes as can be found of which each hears all the rest.
func (t *Table) Serving(leader string) []string {
	nodes, best := slices.Sorted(maps.Keys(t.latest)), []string{leader}
	nodes = slices.DeleteFunc(nodes, func(node string) bool { return node == leader })
	var grow func(set, candidates []string)
	grow = func(set, candidates []string) {
		if len(set) > len(best) {
			best = set
		}
		for i, c := range candidates {
			if !slices.ContainsFunc(set, func(n string) bool { return !t.hears(n, c) || !t.hears(c, n) }) {
				grow(append(slices.Clip(set), c), candidates[i+1:])
			}
		}
	}
	grow(best, nodes)
	return best
}

// Down returns each pair of the nodes of which one has said that it does not hear the other.
func (t *Table) Down(nodes []string) (pairs [][2]string) {
	misses := func(a, b string) bool { _, known := t.latest[a]; return known && !t.hears(a, b) }
	for i, a := range nodes {
		for _, b := range nodes[i+1:] {
			if misses(a, b) || misses(b, a) {
				pairs = append(pairs, [2]string{a, b})
			}
		}
	}
	return pairs
}

// Leaderless reports whether no quorum of the voters can be following a leader. A silent node may be, unless it is
// known to have exited: it could be part of a majority beyond a cut.
func (t *Table) Leaderless(voters []string, exited func(node string) bool) bool {
	possible := 0
	for _, node := range voters {
		e, heard := t.latest[node]
		adrift := heard && t.ticks-e.tick <= freshFor && (e.Follows == "" || exited(e.Follows))
		if !adrift && !exited(node) {
			possible++
		}
	}
	return len(voters) > 0 && possible <= len(voters)/2
}
