package state

import (
	"cmp"

	"github.com/gale-stream/gale/internal/control"
)

// Slots counts slots by supervisor.
type Slots map[control.Host]int

// Add adds other's slots to s.
func (s Slots) Add(other Slots) {
	for host, n := range other {
		s[host] += n
	}
}

// HeldSlots returns the slots of t's workers. t may be nil.
func (t *Topology) HeldSlots() Slots {
	if !t.Placed() {
		return nil
	}
	held := make(Slots, len(t.Workers))
	for i := range t.Workers {
		held[t.Workers[i].Host] += t.Slots
	}
	return held
}

// BorrowableSlots returns the slots that the other side of a hand-over holds and t does not. Both sides may hold the
// same slot, since they run at once only while one finishes its last calls. So incoming workers need no room beside
// those that they take over from.
func (s *Cluster) BorrowableSlots(t *Topology) Slots {
	other := s.OtherVersion(t)
	if t.upcoming {
		other = s.Topologies[t.ID]
	} else if t.Next != nil {
		other = t.Upcoming()
	}
	return other.HeldSlots().beyond(t.HeldSlots())
}

// beyond takes other's slots out of s, and returns s.
func (s Slots) beyond(other Slots) Slots {
	for host, n := range s {
		s[host] = max(0, n-other[host])
	}
	return s
}

// UsedSlots yields the slots that are in use, a few at a time with their supervisor.
func (s *Cluster) UsedSlots(yield func(host control.Host, n int) bool) {
	for _, t := range s.Topologies {
		if !t.Placed() || s.IsStandby(t) && s.OtherVersion(t).Placed() { // a standby counts with the version before it
			continue
		}
		for i := range t.Workers {
			if !yield(t.Workers[i].Host, t.Slots) {
				return
			}
		}
		if s.Incoming(t) == nil {
			continue
		}
		for host, n := range s.BorrowableSlots(t) {
			if !yield(host, n) {
				return
			}
		}
	}
}

// FreeSlots returns the slots that no worker has. It may also list supervisors that are gone.
func (s *Cluster) FreeSlots() Slots {
	free := make(Slots, len(s.Supervisors))
	for _, supervisor := range s.Supervisors {
		free[supervisor.Host] = supervisor.Slots
	}
	for host, n := range s.UsedSlots {
		free[host] -= n
	}
	return free
}

// hasRoom reports whether t can have one more worker on each of the hosts.
func (s *Cluster) hasRoom(t *Topology, hosts ...control.Host) bool {
	room, borrowable := Slots{}, s.BorrowableSlots(t)
	for _, host := range hosts {
		if !s.Joined(host) {
			return false
		}
		room[host] = s.Supervisors[host.Name].Slots + borrowable[host]
	}
	for host, n := range s.UsedSlots {
		if _, asked := room[host]; asked {
			room[host] -= n
		}
	}
	for _, host := range hosts {
		room[host] -= t.Slots
		if room[host] < 0 {
			return false
		}
	}
	return true
}

// Share is what the sharing of slots has made of a topology's width.
type Share struct {
	// Asked is the width that it asked for, if it has another.
	Asked control.Width `json:"asked,omitzero"`
	// Next is the width of its next generation, and Keep names the supervisor of each of those workers.
	Next control.Width `json:"next,omitzero"`
	Keep []string      `json:"keep,omitempty"`
	// MemoryLeft holds, by supervisor, the bytes that the next generation must leave for another topology.
	MemoryLeft map[string]int64 `json:"spared,omitempty"`
}

// AskedWidth returns the width that t asked for.
func (t *Topology) AskedWidth() control.Width { return cmp.Or(t.Share.Asked, t.Width()) }

// ShortOfSlots reports whether t has fewer slots than it asked for.
func (t *Topology) ShortOfSlots() bool { return t.Width().Total() < t.AskedWidth().Total() }

// SetWidth gives a topology another width. If the topology is running, that is a [Move]. Keep and MemoryLeft
// go into its [Share].
type SetWidth struct {
	Move
	Width      control.Width    `json:"width"`
	Keep       []string         `json:"keep,omitempty"`
	MemoryLeft map[string]int64 `json:"spared,omitempty"`
}

func (c SetWidth) apply(s *Cluster) bool {
	t := c.topology(s)
	if t == nil || c.Width.Workers < 1 || c.Width.Slots < 1 || c.Width == t.Width() {
		return false
	}
	if t.Placed() && !c.Move.apply(s) {
		return false
	}
	t.Share.Next, t.Share.Keep, t.Share.MemoryLeft, t.Revision = c.Width, c.Keep, c.MemoryLeft, s.Revision
	if !t.Placed() {
		t.takeNextWidth()
	}
	return true
}

// takeNextWidth gives t, which has no workers, the width that [SetWidth] has asked for.
func (t *Topology) takeNextWidth() {
	if t.Share.Next == (control.Width{}) {
		return
	}
	t.Share.Asked = t.AskedWidth()
	if t.Share.Asked == t.Share.Next {
		t.Share.Asked = control.Width{}
	}
	t.Submission, t.Share.Next = t.At(t.Share.Next), control.Width{}
}
