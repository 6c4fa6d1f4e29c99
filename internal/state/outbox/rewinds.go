package outbox

import "slices"

// maxRewinds bounds what nimbus remembers of one submission's rewinds.
const maxRewinds = 256

// Rewinds says which epochs of a submission's generations were undone. The tags of its fields are stored.
type Rewinds struct {
	// Latest holds the latest rewinds in order. Forgotten is the generation of the last rewind that was dropped
	// from it to make room.
	Latest    []Rewind `json:"latest,omitempty"`
	Forgotten uint64   `json:"forgotten,omitempty"`
}

// Rewind says that no generation up to Generation has committed an epoch after Epoch.
type Rewind struct {
	Generation uint64 `json:"generation"`
	Epoch      uint64 `json:"epoch"`
}

// With returns a copy of r with one more rewind.
func (r Rewinds) With(next Rewind) Rewinds {
	switch n := len(r.Latest); {
	case n > 0 && r.Latest[n-1].Epoch == next.Epoch: // so a loop of crashes takes no room
		r.Latest = r.Latest[:n-1]
	case n == maxRewinds:
		r.Forgotten, r.Latest = r.Latest[0].Generation, r.Latest[1:]
	}
	r.Latest = append(slices.Clip(r.Latest), next)
	return r
}

// Undid reports whether the latest rewind ended a generation.
func (r Rewinds) Undid(generation uint64) bool {
	return len(r.Latest) > 0 && r.Latest[len(r.Latest)-1].Generation == generation
}

// fate is what has become of one generation's epoch.
type fate int

const (
	open fate = iota
	committed
	undone
	forgotten
)

// fate returns what has become of a generation's epoch. checkpoint is the latest committed epoch when r was read.
func (r Rewinds) fate(generation, epoch, checkpoint uint64) fate {
	i := slices.IndexFunc(r.Latest, func(w Rewind) bool { return w.Generation >= generation })
	switch {
	case r.Forgotten > 0 && generation <= r.Forgotten:
		return forgotten
	case i >= 0 && epoch > r.Latest[i].Epoch:
		return undone
	case epoch <= checkpoint:
		return committed
	}
	return open
}
