package story

import (
	"encoding/json"
	"sync"
	"unsafe"

	"github.com/gale-stream/gale/internal/engine/queue"
	"github.com/gale-stream/gale/internal/observe/trace"
)

// The most bytes of each kind of record: in a worker's queue, and in one batch.
const (
	maxQueued = 4 << 20
	maxPage   = 512 << 10
)

// Queue holds a worker's records until they are sent. When it is full, the oldest are dropped and counted. It is safe
// for concurrent use, and the zero Queue is empty.
type Queue struct {
	mu      sync.Mutex
	lanes   [kinds]lane
	batches uint64
}

type lane struct {
	records queue.FIFO[Record]
	bytes   int
	dropped uint64
}

func (r *Record) size() int {
	return int(unsafe.Sizeof(*r)) + len(r.ID) + len(r.Error) + len(r.Hops)*int(unsafe.Sizeof(trace.Hop{}))
}

func (l *lane) pop() Record {
	r := l.records.Pop()
	l.bytes -= r.size()
	return r
}

// Add queues a copy of a record.
func (q *Queue) Add(r *Record) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := &q.lanes[r.kind()]
	l.records.Push(*r)
	for l.bytes += r.size(); l.bytes > maxQueued; l.dropped++ {
		l.pop()
	}
}

// Take returns the oldest records as the next batch, or nil if there are none. Their errors pass through excerpt.
func (q *Queue) Take(excerpt func(string) string) *Batch {
	var b Batch
	var taken [kinds][]Record
	q.mu.Lock()
	for kind := range q.lanes {
		l := &q.lanes[kind]
		for before := l.bytes; l.records.Len() > 0 && before-l.bytes < maxPage; {
			taken[kind] = append(taken[kind], l.pop())
		}
		b.Pages[kind].Dropped, l.dropped = l.dropped, 0
		if b.Number == 0 && (len(taken[kind]) > 0 || b.Pages[kind].Dropped > 0) {
			q.batches++
			b.Number = q.batches
		}
	}
	q.mu.Unlock()
	if b.Number == 0 {
		return nil
	}
	for kind, records := range taken {
		b.Pages[kind].write(records, excerpt)
	}
	return &b
}

func (p *Page) write(records []Record, excerpt func(string) string) {
	var text, shown string // misses come in runs with one error
	for i := range records {
		r := &records[i]
		if r.Error != text {
			text, shown = r.Error, excerpt(r.Error)
		}
		r.Error = shown
		data, err := json.Marshal(r)
		if err != nil || len(p.Lines) > 3*maxPage { // as when every byte of the errors has to be escaped
			p.Dropped++
			continue
		}
		if len(p.Lines) == 0 {
			p.From = r.At
		}
		p.Lines = append(append(p.Lines, lineStart(KeyOf(r.ID))...), data...)
	}
}
