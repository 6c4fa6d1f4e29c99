package wire

import (
	"iter"
	"sort"
)

// Headers is a list of headers, kept as a ticket for each tuple and terms for each run of them.
// Under load runs are long, so most of a header costs nothing for each tuple.
type Headers struct {
	Tickets []Ticket
	runs    []run
}

type run struct {
	Terms
	start int
}

// Len returns the number of headers.
func (hs *Headers) Len() int { return len(hs.Tickets) }

// Reset empties the list, and keeps its memory.
func (hs *Headers) Reset() { hs.Tickets, hs.runs = hs.Tickets[:0], hs.runs[:0] }

// Under sets the terms of the tickets that are appended next.
func (hs *Headers) Under(terms *Terms) {
	if n := len(hs.runs); n == 0 || hs.runs[n-1].Terms != *terms {
		hs.runs = append(hs.runs, run{Terms: *terms, start: len(hs.Tickets)})
	}
}

// Run returns the terms of the i-th header, and the index at which their run ends.
func (hs *Headers) Run(i int) (terms *Terms, end int) {
	next := sort.Search(len(hs.runs), func(r int) bool { return hs.runs[r].start > i })
	return &hs.runs[next-1].Terms, hs.end(next - 1)
}

func (hs *Headers) end(r int) int {
	if r+1 < len(hs.runs) {
		return hs.runs[r+1].start
	}
	return len(hs.Tickets)
}

// At returns the i-th header.
func (hs *Headers) At(i int) Header {
	terms, _ := hs.Run(i)
	return Header{Ticket: hs.Tickets[i], Terms: *terms}
}

// Runs returns the number of runs.
func (hs *Headers) Runs() int { return len(hs.runs) }

// NthRun returns the terms and the tickets of a run. An iterator would allocate in generic code.
func (hs *Headers) NthRun(r int) (*Terms, []Ticket) {
	return &hs.runs[r].Terms, hs.Tickets[hs.runs[r].start:hs.end(r)]
}

// From yields the headers from the given index on, leaving out those that have been given up.
func (hs *Headers) From(i int) iter.Seq2[int, Header] {
	return func(yield func(int, Header) bool) {
		for i < len(hs.Tickets) {
			terms, end := hs.Run(i)
			for ; i < end; i++ {
				if hs.Tickets[i].Token != 0 && !yield(i, Header{Ticket: hs.Tickets[i], Terms: *terms}) {
					return
				}
			}
		}
	}
}
