package story

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale-stream/gale/internal/engine/queue"
)

const (
	// MaxKept is the most bytes that an archive has of each kind of record of one run.
	MaxKept = 4 << 20
	// MaxArchive is the most bytes that it has of all runs.
	MaxArchive = 64 << 20
	// pageOverhead is more than the memory of a page beside its lines.
	pageOverhead = 256
	// maxSenders is how many workers of a run are told apart. Beyond that a batch that is sent again may be kept twice.
	maxSenders = 1 << 10
)

// Archive keeps the latest records of each run. A full run gives up its oldest, and a full archive takes from the run
// that has most. It is safe for concurrent use, and the zero Archive is empty.
type Archive struct {
	mu    sync.Mutex
	runs  map[string]*run
	bytes int
}

type run struct {
	shelves [kinds]shelf
	// latest is the number of each sender's latest batch.
	latest map[string]uint64
}

// shelf holds one kind of record of one run.
type shelf struct {
	pages   queue.FIFO[Page]
	bytes   int
	dropped uint64
	// cut is set once it has given up a page.
	cut bool
}

func (p *Page) size() int { return cap(p.Lines) + pageOverhead }

// Add keeps a batch that a worker of a run has sent, unless it has come before.
func (a *Archive) Add(runID, sender string, b *Batch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := a.open(runID)
	if b.Number <= r.latest[sender] {
		return
	}
	if len(r.latest) > maxSenders {
		clear(r.latest)
	}
	r.latest[sender] = b.Number
	for kind, p := range b.Pages {
		s := &r.shelves[kind]
		if s.dropped += p.Dropped; len(p.Lines) > 0 {
			s.pages.Push(p)
			s.bytes, a.bytes = s.bytes+p.size(), a.bytes+p.size()
		}
		for s.bytes > MaxKept {
			a.evict(s)
		}
	}
	for a.bytes > MaxArchive {
		a.evict(a.fullest())
	}
}

func (a *Archive) open(runID string) *run {
	if a.runs == nil {
		a.runs = map[string]*run{}
	}
	if a.runs[runID] == nil {
		a.runs[runID] = &run{latest: map[string]uint64{}}
	}
	return a.runs[runID]
}

func (a *Archive) evict(s *shelf) {
	p := s.pages.Pop()
	s.bytes, a.bytes, s.cut = s.bytes-p.size(), a.bytes-p.size(), true
}

func (a *Archive) fullest() (fullest *shelf) {
	for _, r := range a.runs {
		for kind := range r.shelves {
			if s := &r.shelves[kind]; fullest == nil || s.bytes > fullest.bytes {
				fullest = s
			}
		}
	}
	return fullest
}

// Retain forgets the runs that are not wanted.
func (a *Archive) Retain(wanted func(runID string) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.runs, func(id string, r *run) bool {
		if wanted(id) {
			return false
		}
		a.bytes -= r.shelves[missed].bytes + r.shelves[followed].bytes
		return true
	})
}

// Bytes returns how much of [MaxArchive] is in use.
func (a *Archive) Bytes() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.bytes
}

// Gaps says which of a run's records an archive lacks for want of room. It is plain data.
type Gaps struct {
	// MissesFrom and FollowedFrom are when the oldest record that is kept ended, if older ones have been given up.
	MissesFrom   time.Time `json:"misses_from,omitzero"`
	FollowedFrom time.Time `json:"followed_from,omitzero"`
	// Dropped counts the records that workers could not send as fast as they came.
	Dropped uint64 `json:"dropped,omitempty"`
}

// Find returns up to most of the records with a key in a run, the latest first. They have no ID.
func (a *Archive) Find(runID string, k Key, most int) (found []Record, gaps Gaps) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := a.runs[runID]
	if r == nil {
		return nil, gaps
	}
	m, f := &r.shelves[missed], &r.shelves[followed]
	found = append(m.find(k, most), f.find(k, most)...)
	slices.SortStableFunc(found, func(a, b Record) int { return b.At.Compare(a.At) })
	return found[:min(len(found), most)], Gaps{MissesFrom: m.from(), FollowedFrom: f.from(), Dropped: m.dropped + f.dropped}
}

func (s *shelf) from() time.Time {
	if !s.cut || s.pages.Len() == 0 {
		return time.Time{}
	}
	return s.pages.All()[0].From
}

// find decodes only the lines that it returns.
func (s *shelf) find(k Key, most int) (found []Record) {
	start := lineStart(k)
	for _, p := range slices.Backward(s.pages.All()) {
		for _, rest := range slices.Backward(bytes.Split(p.Lines, start)[1:]) {
			line, _, _ := bytes.Cut(rest, []byte{'\n'})
			var r Record
			if json.Unmarshal(line, &r) == nil {
				found = append(found, r)
			}
			if len(found) >= most {
				return found
			}
		}
	}
	return found
}
