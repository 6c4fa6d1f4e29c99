package deadline

import "time"

// maxClasses is how many classes of hardware are told apart for one bolt.
const maxClasses = 64

// classLength is what a bolt's calls take on one class of hardware.
type classLength struct {
	length time.Duration
	fit    Fit
}

// on returns the window of a class, or nil if the class is empty or there are too many classes.
func (p *pair) on(class string) *window {
	if p.byClass[class] == nil && class != "" && len(p.byClass) < maxClasses {
		if p.byClass == nil {
			p.byClass = map[string]*window{}
		}
		p.byClass[class] = new(window)
	}
	return p.byClass[class]
}

// classesMoved reports whether a length on some class differs materially from the length in the current leases.
func (b *Bolt) classesMoved() bool {
	for n := range b.pairs {
		for class, w := range b.pairs[n].byClass {
			if !near(b.pairs[n].leased[class].length, w.trusted()) {
				return true
			}
		}
	}
	return false
}

// leaseClasses fixes the lengths by class for a new version of the leases.
func (b *Bolt) leaseClasses() {
	for n := range b.pairs {
		p := &b.pairs[n]
		if p.byClass != nil {
			p.leased = map[string]classLength{}
		}
		for class, w := range p.byClass {
			if length := w.trusted(); length > 0 {
				p.leased[class] = classLength{length, w.summary().fit}
			}
		}
	}
}

// leaseOn returns a node's lease for its tasks on one class. The call has that class's length. What
// comes after it keeps the lengths of all classes together, since the tuple may go to any.
func (b *Bolt) leaseOn(node int, class string) Lease {
	l := b.leases[node]
	own, measured := b.pairs[node].leased[class]
	if !measured {
		return l
	}
	if l.Static == 0 && l.Usual > 0 {
		l.Usual = l.portion(l.Left, own.length)
	}
	l.UsualPart = l.LeftPart * float64(own.length) / float64(l.Delay-l.Length+own.length)
	l.Length, l.Delay, l.Fit = own.length, l.Delay-l.Length+own.length, own.fit
	return l
}

// grant adds to an answer the leases for one class, and the lengths on every class.
func (b *Bolt) grant(answer *ReverseTTuple, class string) {
	for n := range b.leases {
		answer.Leases = append(answer.Leases, b.leaseOn(n, class))
		if leased := b.pairs[n].leased; len(leased) > 0 {
			lengths := ClassLengths{Node: n, Lengths: map[string]time.Duration{}}
			for class, own := range leased {
				lengths.Lengths[class] = own.length
			}
			answer.ByClass = append(answer.ByClass, lengths)
		}
	}
}
