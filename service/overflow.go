package service

import (
	"sync"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/observe/trace"
)

// overflow counts the requests that found a port's queue full, and are not yet in the ledger. It keeps the labels of
// as many as the queue holds. It is safe for concurrent use.
type overflow struct {
	count  atomic.Int64
	mu     sync.Mutex
	labels []trace.Label
}

func (o *overflow) add(l trace.Label) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.count.Add(1)
	if l != (trace.Label{}) && len(o.labels) < maxQueued {
		o.labels = append(o.labels, l)
	}
}

func (o *overflow) take() (count int64, labels []trace.Label) {
	if o.count.Load() == 0 {
		return 0, nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	labels, o.labels = o.labels, nil
	return o.count.Swap(0), labels
}
