package links

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

// exchange returns each node's table once beacons have gone round, over all links but those that are cut.
func exchange(nodes []string, cut func(from, to string) bool) map[string]*Table {
	tables := map[string]*Table{}
	for _, node := range nodes {
		tables[node] = &Table{}
	}
	for range 3 {
		for _, from := range nodes {
			b := Beacon{From: from, Hears: tables[from].Tick()}
			for _, to := range nodes {
				if from == to || !cut(from, to) {
					tables[to].Take(b)
				}
			}
		}
	}
	return tables
}

func TestTheServingNodesAllHearEachOtherAndNoneCouldBeAdded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var nodes []string
		for i := range rapid.IntRange(1, 7).Draw(t, "nodes") {
			nodes = append(nodes, fmt.Sprint("n", i))
		}
		cuts := rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(nodes), 2, 2), 0, 6).Draw(t, "cuts")
		cut := func(from, to string) bool {
			return from != to && slices.ContainsFunc(cuts, func(c []string) bool { return c[0] == from && c[1] == to })
		}
		leader := rapid.SampledFrom(nodes).Draw(t, "leader")
		serving := exchange(nodes, cut)[leader].Serving(leader)
		assert.Contains(t, serving, leader)
		for _, node := range nodes {
			apart := slices.ContainsFunc(serving, func(other string) bool { return cut(node, other) || cut(other, node) })
			assert.Equal(t, !apart, slices.Contains(serving, node), node)
		}
	})
}

func TestTheLeaderLearnsOfALinkBetweenFollowers(t *testing.T) {
	nodes := []string{"a", "b", "c"}
	tables := exchange(nodes, func(from, to string) bool { return from == "b" && to == "c" })
	assert.Equal(t, [][2]string{{"b", "c"}}, tables["a"].Down(nodes))

	tables = exchange(nodes, func(from, to string) bool { return from == "c" || to == "c" })
	assert.Equal(t, [][2]string{{"a", "c"}, {"b", "c"}}, tables["a"].Down(nodes))
	assert.Equal(t, [][2]string{{"a", "c"}, {"b", "c"}}, tables["c"].Down(nodes))
}

func TestLeaderless(t *testing.T) {
	for name, test := range map[string]struct {
		voters, exited []string
		// follows holds the leader of each node that is heard, for age ticks now.
		follows map[string]string
		age     int
		want    bool
	}{
		"all is well":            {voters: []string{"a", "b", "c"}, follows: map[string]string{"a": "a", "b": "a", "c": "a"}},
		"an island":              {voters: []string{"a", "b", "c"}, follows: map[string]string{"a": ""}},
		"two have exited":        {voters: []string{"a", "b", "c"}, exited: []string{"b", "c"}, want: true},
		"a follower has exited":  {voters: []string{"a", "b", "c"}, exited: []string{"c"}, follows: map[string]string{"a": "b"}},
		"the leader has exited":  {voters: []string{"a", "b", "c"}, exited: []string{"c"}, follows: map[string]string{"a": "c"}, want: true},
		"an election":            {voters: []string{"a", "b", "c"}, follows: map[string]string{"a": "", "b": ""}, want: true},
		"an election, some time": {voters: []string{"a", "b", "c"}, follows: map[string]string{"a": "", "b": ""}, age: 2},
		"two of five are apart":  {voters: []string{"a", "b", "c", "d", "e"}, follows: map[string]string{"a": "", "b": ""}},
		"one of two":             {voters: []string{"a", "b"}, follows: map[string]string{"a": ""}, want: true},
		"no members are known":   {},
	} {
		var table Table
		for node, leader := range test.follows {
			table.Take(Beacon{From: node, Follows: leader})
		}
		for range test.age {
			table.Tick()
		}
		assert.Equal(t, test.want, table.Leaderless(test.voters, func(node string) bool { return slices.Contains(test.exited, node) }), name)
	}
}
