package outbox

import (
	"cmp"
	"fmt"
)

// ErrForgotten is the error for a value that may or may not have been undone.
var ErrForgotten = fmt.Errorf("it was sent more than %d rewinds ago, so it is not known whether its epoch committed", maxRewinds)

// Sieve filters one submission's values, and passes on each that counts. It must be given each worker's values in
// the order in which they were sent, and no value of a dead worker after a value of its replacement.
type Sieve struct {
	receive    func(outbox string, data []byte) error
	checkpoint uint64
	rewinds    Rewinds
	// held are the values whose epochs are open, oldest first.
	held     []held
	releases map[string]*release // by writer
}

type held struct {
	Value
	generation uint64
}

// release is how far a writer has come with its latest epoch. Its maps are by the index of a call.
type release struct {
	epoch uint64
	ended map[int]bool
	parts map[int][]Value
}

// NewSieve returns a sieve that calls receive, from within its own methods, for each value that counts.
func NewSieve(receive func(outbox string, data []byte) error) *Sieve {
	return &Sieve{receive: receive, releases: map[string]*release{}}
}

// Take passes on, holds or drops a value that a generation has sent. It returns the first error of what it passed on.
func (s *Sieve) Take(generation uint64, v Value) error {
	switch {
	case v.Call != Call{}:
		return s.takePart(v)
	case v.Epoch == 0:
		return s.receive(v.Outbox, v.Data)
	}
	switch s.rewinds.fate(generation, v.Epoch, s.checkpoint) {
	case committed:
		return s.receive(v.Outbox, v.Data)
	case forgotten:
		return ErrForgotten
	case open:
		s.held = append(s.held, held{v, generation})
	}
	return nil
}

// takePart passes on a call's values together, since a second try need not send them in the same order.
func (s *Sieve) takePart(v Value) (err error) {
	r, index := s.releases[v.Call.Writer], v.Call.Index
	if r == nil || r.epoch < v.Call.Epoch {
		r = &release{epoch: v.Call.Epoch, ended: map[int]bool{}, parts: map[int][]Value{}}
		s.releases[v.Call.Writer] = r
	}
	if v.Call.Epoch < r.epoch || r.ended[index] {
		return nil
	}
	if v.Part == 0 {
		r.parts[index] = nil
	}
	if r.parts[index] = append(r.parts[index], v); v.More {
		return nil
	}
	for _, part := range r.parts[index] {
		err = cmp.Or(err, s.receive(part.Outbox, part.Data))
	}
	delete(r.parts, index)
	r.ended[index] = err == nil // or else the call fails, and may be retried
	return err
}

// Settle tells the sieve of the latest checkpoint's epoch, and of the rewinds as they were at the same time.
// It returns the first error of what it then passes on.
func (s *Sieve) Settle(checkpoint uint64, rewinds Rewinds) (err error) {
	waiting := s.held
	s.checkpoint, s.rewinds, s.held = checkpoint, rewinds, nil
	for _, h := range waiting {
		err = cmp.Or(err, s.Take(h.generation, h.Value))
	}
	return err
}

// Holds reports whether any value waits for [Sieve.Settle].
func (s *Sieve) Holds() bool { return len(s.held) > 0 }
