package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/base/weight"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/spec"
)

// maxQueued is how many requests may wait for a task of the port to take them, and maxExtra their extra weight.
// Further ones are shed.
const (
	maxQueued = 1 << 14
	maxExtra  = 1 << 16
)

var errQueueFull = errors.New("too many requests were waiting")

// local is the transport to the tasks of a port that run in this process. They all take from one queue.
type local[Req, Resp any] struct {
	// name and deadline are learnt from the spout. In a pool, the name starts with that of the application.
	name     atomic.Pointer[string]
	deadline atomic.Int64
	decoder  call.AnswerDecoder[Resp]
	queue    chan queued[Req]
	// extra is the extra weight of the requests in the queue.
	extra    atomic.Int64
	scale    *weight.Scale
	overflow overflow
	// mu is held to add to the queue, so that the last task to leave finds all that it must finish.
	mu    sync.RWMutex
	tasks int
	// starting is closed when a task listens or ends, and is then nil until one opens while no other listens.
	starting chan struct{}
}

type queued[Req any] struct {
	value   Req
	request *call.Request
	extra   int64
}

func newLocal[Req, Resp any](name string) *local[Req, Resp] {
	l := &local[Req, Resp]{decoder: call.NewAnswerDecoder[Resp](), queue: make(chan queued[Req], maxQueued), starting: make(chan struct{})}
	l.scale = weight.For[Req]()
	l.name.Store(&name)
	return l
}

func (l *local[Req, Resp]) ask(ctx context.Context, value Req) (Answer[Resp], error) {
	arrived, own := time.Now(), time.Duration(0)
	if due, ok := ctx.Deadline(); ok {
		own = max(due.Sub(arrived), 1)
	}
	within := spec.RequestTime(own, time.Duration(l.deadline.Load()))
	label, err := call.RequestLabel(ctx)
	if err == nil {
		err = l.awaitStart(ctx, within)
	}
	if err != nil {
		return Answer[Resp]{}, err
	}
	r := call.NewRequest(*l.name.Load(), arrived, within, label)
	if err := ctx.Err(); err != nil { // it is counted, but no bolt sees it
		r.Withdraw(errors.Is(err, context.Canceled))
	}
	l.enqueue(queued[Req]{value, r, int64(weight.Bytes(l.scale, &value) / weight.Unit)})
	response, result, err := l.decoder.Await(ctx, r)
	answer := answerOf[Resp](result)
	answer.Value = response
	return answer, err
}

// awaitStart returns at once, unless no task has ever listened in this process, or one is about to.
func (l *local[Req, Resp]) awaitStart(ctx context.Context, within time.Duration) error {
	l.mu.RLock()
	starting := l.starting
	l.mu.RUnlock()
	if starting == nil {
		return nil
	}
	select {
	case <-starting:
		return nil
	case <-ctx.Done():
	case <-time.After(within):
	}
	return fmt.Errorf("%w: no task of %s has started in this process: %w", ErrUnavailable, *l.name.Load(), cmp.Or(ctx.Err(), context.DeadlineExceeded))
}

func (l *local[Req, Resp]) enqueue(q queued[Req]) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.tasks == 0 {
		l.refuse(q)
		return
	}
	if l.extra.Add(q.extra)-q.extra < maxExtra {
		select {
		case l.queue <- q:
			return
		default:
		}
	}
	l.release(q)
	if q.request.Shed(errQueueFull.Error()) {
		l.overflow.add(q.request.Label())
	}
}

// release follows the taking of a request from the queue, and returns what to emit.
func (l *local[Req, Resp]) release(q queued[Req]) (Req, *call.Request) {
	l.extra.Add(-q.extra)
	return q.value, q.request
}

func (l *local[Req, Resp]) refuse(q queued[Req]) {
	q.request.Refuse(fmt.Errorf("%w: the topology of %s is draining, or has stopped", ErrUnavailable, *l.name.Load()))
}

// expect records that a task has opened. Callers wait for it, if no other listens.
func (l *local[Req, Resp]) expect() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tasks == 0 && l.starting == nil {
		l.starting = make(chan struct{})
	}
}

// join records that so many more tasks take requests, and ends the callers' wait.
func (l *local[Req, Resp]) join(tasks int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks += tasks
	if l.starting != nil {
		close(l.starting)
		l.starting = nil
	}
}

// leave undoes join. The last task is given what is still queued.
func (l *local[Req, Resp]) leave() (rest []queued[Req]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks--
	for l.tasks == 0 && len(l.queue) > 0 {
		select {
		case q := <-l.queue:
			l.release(q)
			rest = append(rest, q)
		default: // a task that was closed while it read has taken it
		}
	}
	return rest
}
