package core

import (
	"slices"

	"github.com/gale-stream/gale/internal/control/roster"
	"github.com/gale-stream/gale/nimbus/internal/state"
)

// A node must seem to have gone or come back for nodeSettles ticks, before that is an event. A link takes longer, since
// the links of a node that has died seem to fail first.
const nodeSettles, linkSettles = 6, 16

// Outages returns the commands that bring the state's outages into line with what the leader's node sees. It is to be
// called after each [View.Tick].
func (v *View) Outages(s *state.Cluster, seen roster.View) (commands []state.Command) {
	if !slices.ContainsFunc(seen.Nodes, func(n roster.Node) bool { return n.Up }) { // it has yet to ask them
		return nil
	}
	pending := map[state.SetOutage]uint64{}
	for _, c := range outageChanges(s.Nodes.Outages, seen) {
		pending[c] = v.outages[c] + 1
		if pending[c] > linkSettles || c.Peer == "" && pending[c] > nodeSettles {
			commands = append(commands, c)
		}
	}
	v.outages = pending
	return commands
}

// outageChanges compares the known outages with a view. A link stays as it was while a node of it is down.
func outageChanges(known []state.Outage, seen roster.View) (changes []state.SetOutage) {
	member, up := map[string]bool{"": true}, map[string]bool{"": true}
	var down []state.Outage
	for _, n := range seen.Nodes {
		member[n.Name], up[n.Name] = true, n.Up
		if n.Voter && !n.Up {
			down = append(down, state.Outage{Node: n.Name})
		}
	}
	for _, link := range seen.LinksDown {
		if up[link[0]] && up[link[1]] {
			down = append(down, state.Outage{Node: link[0], Peer: link[1]})
		}
	}
	for _, o := range down {
		if !slices.Contains(known, o) {
			changes = append(changes, state.SetOutage{Outage: o, Down: true})
		}
	}
	for _, o := range known {
		if removed := !member[o.Node] || !member[o.Peer]; removed || up[o.Node] && up[o.Peer] && !slices.Contains(down, o) {
			changes = append(changes, state.SetOutage{Outage: o, Removed: removed})
		}
	}
	return changes
}
