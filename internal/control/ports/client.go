package ports

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

const (
	// Workers begin to serve a moment after a submitter is told that they run. So Dial asks for a port
	// dialTries times, dialPause apart.
	dialTries = 10
	dialPause = 50 * time.Millisecond
	// describeTimeout is how long Dial waits for one worker, which may be dead.
	describeTimeout = time.Second
	// A worker that has begun to drain refuses the requests that were on their way to it. They have had no effect, so
	// they are sent again, up to maxRefusals times, and find the workers that take over.
	maxRefusals = 8
	// maxUnsent is how many messages may wait for the connection. Further callers wait, up to their deadlines.
	maxUnsent = 1024
)

// Client is the [call.Endpoint] of a port in a cluster. It is safe for concurrent use.
type Client struct {
	conn    *nats.Conn
	address Address
	id      string
	types   string
	born    time.Time
	// unsent feeds the one goroutine that publishes, since a connection to a frozen server blocks for seconds.
	unsent chan outgoing
	open   context.Context
	close  context.CancelFunc

	mu      sync.Mutex
	last    uint64
	waiting map[uint64]chan<- incoming
	transit transit
	// deadline is the port's, as of the latest answer.
	deadline time.Duration
}

// outgoing is a request, or with no ctx the cancellation of one.
type outgoing struct {
	number   uint64
	ctx      context.Context
	describe bool
	label    trace.Label
	value    []byte
}

// incoming is an answer, or why there will be none.
type incoming struct {
	answer
	value []byte
	err   error
}

// Dial connects to a cluster, through the system in ctx, and returns once a worker has described the port.
func Dial(ctx context.Context, file access.File, address Address) (*Client, error) {
	if err := errors.Join(address.Validate(), ctx.Err()); err != nil {
		return nil, err
	}
	conn, id, err := file.ConnectCaller(system.From(ctx), "caller")
	if err != nil {
		return nil, err
	}
	c := &Client{conn: conn, address: address, id: id, born: time.Now(), unsent: make(chan outgoing, maxUnsent), waiting: map[uint64]chan<- incoming{}}
	c.open, c.close = context.WithCancel(context.Background())
	go c.publish()
	if _, err = conn.Subscribe(address.answerPrefix(id)+"*", c.receive); err == nil {
		err = c.describe(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) describe(ctx context.Context) error {
	for try := 1; ; try++ {
		limited, cancel := context.WithTimeout(ctx, describeTimeout)
		in, answered := c.exchange(outgoing{ctx: limited, describe: true})
		cancel()
		if !answered {
			in.err = fmt.Errorf("%w: no worker of %v answers", call.ErrUnavailable, c.address)
		}
		if !errors.Is(in.err, call.ErrUnavailable) || try == dialTries {
			c.types = in.Types
			return in.err
		}
		if !wait.For(ctx, dialPause) {
			return fmt.Errorf("%w: %w", in.err, context.Cause(ctx))
		}
	}
}

// Types returns the port's types, as they were when the client dialled.
func (c *Client) Types() string { return c.types }

// Close ends the connection, and the wait of all callers. Their roots run on.
func (c *Client) Close() {
	c.close()
	c.conn.Close()
}

// Ask implements [call.Endpoint]. A request whose answer does not come by its deadline has expired at the port.
func (c *Client) Ask(ctx context.Context, request []byte) (call.Reply, error) {
	if len(request) > maxRequest {
		return call.Reply{}, ErrTooLarge
	}
	if c.open.Err() != nil {
		return call.Reply{}, fmt.Errorf("%w: it has been closed", call.ErrUnavailable)
	}
	label, err := call.RequestLabel(ctx)
	if err != nil {
		return call.Reply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeFor(ctx))
	defer cancel()
	in, answered := c.exchange(outgoing{ctx: ctx, label: label, value: request})
	for try := 0; in.Unavailable && try < maxRefusals && wait.For(ctx, time.Duration(try)*time.Millisecond); try++ {
		in, answered = c.exchange(outgoing{ctx: ctx, label: label, value: request})
	}
	if answered {
		result := call.Result{Outcome: in.Outcome, Level: in.Level, Component: in.Component, Reason: in.Reason}
		return call.Reply{Result: result, Value: in.value, Fallback: in.Fallback}, in.err
	}
	miss := call.Result{Outcome: outcome.Expired, Component: c.address.Port, Reason: "no answer came by the deadline; its worker may be dead or cut off"}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		miss.Reason, miss.Cancelled = call.GaveUp, true
	case ctx.Err() == nil:
		miss.Outcome, miss.Reason = outcome.Lost, "the caller closed the port"
	}
	return call.Reply{Result: miss}, nil
}

// timeFor returns how long to wait for an answer. It ends just ahead of the deadline, so that a miss is also in time.
func (c *Client) timeFor(ctx context.Context) time.Duration {
	var own time.Duration
	if due, ok := ctx.Deadline(); ok {
		own = max(time.Until(due), 1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	within := spec.RequestTime(own, c.deadline)
	return within - min(within/40, time.Millisecond)
}

// exchange sends a request, and waits for its answer until its context ends or the client is closed.
func (c *Client) exchange(out outgoing) (_ incoming, answered bool) {
	answers := make(chan incoming, 1)
	c.mu.Lock()
	c.last++
	out.number = c.last
	c.waiting[out.number] = answers
	c.mu.Unlock()

	for unsent := c.unsent; ; {
		select {
		case unsent <- out:
			unsent = nil
			continue
		case in := <-answers:
			return in, true
		case <-out.ctx.Done():
		case <-c.open.Done():
		}
		if c.forget(out.number) == nil { // the answer is being delivered
			return <-answers, true
		}
		if unsent == nil && errors.Is(out.ctx.Err(), context.Canceled) {
			select {
			case c.unsent <- outgoing{number: out.number}:
			default: // the root ends at its deadline
			}
		}
		return incoming{}, false
	}
}

// forget returns where a request's answer goes, to the first who asks.
func (c *Client) forget(number uint64) chan<- incoming {
	c.mu.Lock()
	defer c.mu.Unlock()
	answers := c.waiting[number]
	delete(c.waiting, number)
	return answers
}

func (c *Client) deliver(number uint64, in incoming) {
	if answers := c.forget(number); answers != nil {
		answers <- in
	}
}

// publish sends messages in order until the client is closed.
func (c *Client) publish() {
	for {
		select {
		case <-c.open.Done():
			return
		case out := <-c.unsent:
			if err := c.send(out); err != nil {
				c.deliver(out.number, incoming{err: fmt.Errorf("%w: the cluster cannot be reached: %w", call.ErrUnavailable, err)})
			}
		}
	}
}

func (c *Client) send(out outgoing) error {
	reply := c.address.answerPrefix(c.id) + strconv.FormatUint(out.number, 10)
	if out.ctx == nil {
		return c.conn.PublishRequest(c.address.cancelSubject(c.id), reply, nil)
	}
	if out.ctx.Err() != nil {
		return nil //nolint:nilerr // Its caller has gone.
	}
	due, _ := out.ctx.Deadline()
	c.mu.Lock()
	header := request{Describe: out.describe, Within: c.transit.less(time.Until(due)), Sent: time.Since(c.born), Label: out.label}
	c.mu.Unlock()
	data, err := encode(header, out.value)
	if err != nil {
		return err
	}
	return c.conn.PublishRequest(c.address.askSubject(c.id), reply, data)
}

// receive also learns from an answer that comes too late for its caller, or the slowest trips would never count.
func (c *Client) receive(msg *nats.Msg) {
	number, _ := c.address.number(c.id, msg.Subject)
	if len(msg.Data) == 0 { // from the server, which knows of no subscriber
		c.deliver(number, incoming{err: fmt.Errorf("%w: no worker serves %v; check the names, and that the topology is running", call.ErrUnavailable, c.address)})
		return
	}
	var in incoming
	in.answer, in.value, in.err = decode[answer](msg.Data)
	switch {
	case in.err != nil:
	case in.Unavailable:
		in.err = fmt.Errorf("%w: %v is draining, or has stopped", call.ErrUnavailable, c.address)
	case in.Error != "":
		in.err = fmt.Errorf("%v: %s", c.address, in.Error)
	default:
		c.mu.Lock()
		c.deadline = in.Deadline
		c.transit.add(time.Since(c.born) - in.Sent)
		c.mu.Unlock()
	}
	c.deliver(number, in)
}
