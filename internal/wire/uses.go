package wire

import "github.com/gale-stream/gale/perfguard"

// Spouts is a set of a topology's spouts, by their order in it. Those from the 64th on count as one.
type Spouts uint64

// NthSpout returns the set that holds one spout.
func NthSpout(n int) Spouts { return 1 << min(n, 63) }

// Uses holds the spouts for which each flag of a [perfguard.Use] is set.
type Uses struct{ Reaches, Feeds, Changes Spouts }

// Beside returns the uses of two channels that meet.
func (u Uses) Beside(other Uses) Uses {
	return Uses{Reaches: u.Reaches | other.Reaches, Feeds: u.Feeds | other.Feeds, Changes: u.Changes | other.Changes}
}

// Of returns the flags of one spout.
func (u Uses) Of(spout Spouts) (use perfguard.Use) {
	if u.Reaches&spout != 0 {
		use |= perfguard.Reaches
	}
	if u.Feeds&spout != 0 {
		use |= perfguard.Feeds
	}
	if u.Changes&spout != 0 {
		use |= perfguard.Changes
	}
	return use
}
