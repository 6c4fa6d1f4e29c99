package natsspout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// share is the part of a stream that one of several tasks emits. Which messages it has, and its name,
// are stored forms: checkpoints and consumers depend on them.
type share struct {
	index, count int
	// unordered shares go by sequence, and the others by subject.
	unordered bool
}

// whole is the share of a task that reads alone.
var whole = share{count: 1}

func (s share) has(m *Message) bool {
	switch {
	case s == whole:
		return true
	case s.unordered:
		return m.Sequence%uint64(s.count) == uint64(s.index)
	}
	return xxhash.Sum64String(m.Subject)%uint64(s.count) == uint64(s.index)
}

// atMost returns how many of the sequences from first up to end can be in the share.
func (s share) atMost(first, end uint64) uint64 {
	if !s.unordered {
		return end - first
	}
	below := func(n uint64) uint64 { return (n + uint64(s.count-1-s.index)) / uint64(s.count) }
	return below(end) - below(first)
}

// beside reports whether both shares come from the same division of the stream.
func (s share) beside(other share) bool {
	return s.count == other.count && s.unordered == other.unordered
}

// name returns the name of the share's partition, given the stream's, or of its consumer, given the configured one.
func (s share) name(base string) string {
	if s == whole {
		return base
	}
	name := fmt.Sprintf("%s-gale-%dof%d", base, s.index+1, s.count)
	if s.unordered {
		name += "-unordered"
	}
	return name
}

// parseShare is the inverse of [share.name].
func parseShare(name, base string) (share, bool) {
	if name == base {
		return whole, true
	}
	suffix, unordered := strings.CutSuffix(strings.TrimPrefix(name, base), "-unordered")
	s := share{unordered: unordered}
	_, err := fmt.Sscanf(suffix, "-gale-%dof%d", &s.index, &s.count)
	s.index--
	return s, err == nil && s.count > 1 && 0 <= s.index && s.index < s.count && s.name(base) == name
}

// cursor says that all of a share's messages below the sequence next are dealt with. That stays true
// however the stream is divided later, so tasks need not agree on a point at which to change over.
type cursor struct {
	share
	next uint64
}

// cursors holds at most one for each share.
type cursors []cursor

// add adds a cursor, or moves that share's cursor forward.
func (cs cursors) add(c cursor) cursors {
	i := slices.IndexFunc(cs, func(old cursor) bool { return old.share == c.share })
	if i < 0 {
		return append(cs, c)
	}
	cs[i].next = max(cs[i].next, c.next)
	return cs
}

// hindmost returns the lowest cursor of the division that s is from, if all its shares have one.
// Every message below it is dealt with.
func (cs cursors) hindmost(s share) (lowest cursor, ok bool) {
	found := 0
	for _, c := range cs {
		if !c.beside(s) {
			continue
		}
		if found == 0 || c.next < lowest.next {
			lowest = c
		}
		found++
	}
	return lowest, found == s.count
}

// start returns the highest cursor below which a share has nothing left to emit, if there is one.
func (cs cursors) start(s share) (highest cursor, ok bool) {
	for _, c := range cs {
		complete := true
		if c.share != s {
			c, complete = cs.hindmost(c.share)
		}
		if complete && (!ok || c.next > highest.next) {
			highest, ok = c, true
		}
	}
	return highest, ok
}

// cover reports whether a message is dealt with.
func (cs cursors) cover(m *Message) bool {
	for _, c := range cs {
		if m.Sequence < c.next && c.has(m) {
			return true
		}
	}
	return false
}

// overtaken returns the shares of other divisions whose cursors say nothing that the division of s does not.
func (cs cursors) overtaken(s share) (shares []share) {
	lowest, complete := cs.hindmost(s)
	for _, c := range cs {
		if complete && !c.beside(s) && c.next <= lowest.next {
			shares = append(shares, c.share)
		}
	}
	return shares
}
