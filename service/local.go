package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/spec"
)

// maxQueued is how many requests may wait for a task of the port to take them. Further ones are shed.
const maxQueued = 1 << 14

var errQueueFull = errors.New("too many requests were waiting")

// local is the transport to the tasks of a port that run in this process. They all take from one queue.
type local[Req, Resp any] struct {
	// name and deadline are learnt from the spout. In a pool, the name starts with that of the application.
	name     atomic.Pointer[string]
	deadline atomic.Int64
	decoder  call.AnswerDecoder[Resp]
	queue    chan queued[Req]
	// overflow counts the requests that found the queue full, and are not yet in the ledger.
	overflow atomic.Int64
	// started is closed when the first task opens.
	started chan struct{}
	start   func()

	// mu is held to add to the queue, so that the last task to leave finds all that it must finish.
	mu    sync.RWMutex
	tasks int
}

type queued[Req any] struct {
	value   Req
	request *call.Request
}

func newLocal[Req, Resp any](name string) *local[Req, Resp] {
	l := &local[Req, Resp]{decoder: call.NewAnswerDecoder[Resp](), queue: make(chan queued[Req], maxQueued), started: make(chan struct{})}
	l.start = sync.OnceFunc(func() { close(l.started) })
	l.name.Store(&name)
	return l
}

func (l *local[Req, Resp]) ask(ctx context.Context, value Req) (Answer[Resp], error) {
	arrived, own := time.Now(), time.Duration(0)
	if due, ok := ctx.Deadline(); ok {
		own = max(due.Sub(arrived), 1)
	}
	within := spec.RequestTime(own, time.Duration(l.deadline.Load()))
	if err := l.awaitStart(ctx, within); err != nil {
		return Answer[Resp]{}, err
	}
	r := call.NewRequest(*l.name.Load(), arrived, within)
	if err := ctx.Err(); err != nil { // it is counted, but no bolt sees it
		r.Withdraw(errors.Is(err, context.Canceled))
	}
	l.enqueue(queued[Req]{value, r})
	response, result, err := l.decoder.Await(ctx, r)
	answer := answerOf[Resp](result)
	answer.Value = response
	return answer, err
}

// awaitStart returns once a task has opened in this process, be it long ago.
func (l *local[Req, Resp]) awaitStart(ctx context.Context, within time.Duration) error {
	select {
	case <-l.started:
		return nil
	default:
	}
	select {
	case <-l.started:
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
	select {
	case l.queue <- q:
	default:
		if q.request.Shed(errQueueFull.Error()) {
			l.overflow.Add(1)
		}
	}
}

func (l *local[Req, Resp]) refuse(q queued[Req]) {
	q.request.Refuse(fmt.Errorf("%w: the topology of %s is draining, or has stopped", ErrUnavailable, *l.name.Load()))
}

// join records that a task takes requests.
func (l *local[Req, Resp]) join() {
	l.mu.Lock()
	l.tasks++
	l.mu.Unlock()
	l.start()
}

// leave undoes join. The last task is given what is still queued.
func (l *local[Req, Resp]) leave() (rest []queued[Req]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks--
	for l.tasks == 0 && len(l.queue) > 0 {
		select {
		case q := <-l.queue:
			rest = append(rest, q)
		default: // a task that was closed while it read has taken it
		}
	}
	return rest
}
