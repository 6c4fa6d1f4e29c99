package ports

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/bits"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/outcome"
)

// The bounds on the requests that one worker has in progress. Further requests are shed.
const (
	maxInProgress = 1 << 14
	maxBytes      = 64 << 20
)

// lastAnswersWait is how long a closing server waits for answers that user code still holds up.
const lastAnswersWait = 100 * time.Millisecond

// Port is a port that has tasks in this worker.
type Port struct {
	Name     string
	Endpoint call.Endpoint
	// Deadline is for requests that have none of their own. It may be 0.
	Deadline time.Duration
	// Reading ends when its tasks stop taking requests.
	Reading context.Context
}

// Server passes requests to the ports of one worker.
type Server struct {
	conn     *nats.Conn
	topology string
	log      *slog.Logger
	redact   func(string) string

	served    []*subscriber
	suspended bool
	answering sync.WaitGroup

	mu sync.Mutex
	// inProgress holds what cancels each request, by its reply subject. bytes is the sum of their sizes.
	inProgress map[string]context.CancelFunc
	bytes      int
	shed       uint64
	closed     bool
}

// NewServer returns a server that serves no port yet, and owns conn. redact is applied to each error text that goes to a caller.
func NewServer(conn *nats.Conn, topology string, log *slog.Logger, redact func(string) string) *Server {
	return &Server{conn: conn, topology: topology, log: log, redact: redact, inProgress: map[string]context.CancelFunc{}}
}

// Serve takes a share of a port's requests until its tasks stop reading. Those in progress can be cancelled until Close.
func (s *Server) Serve(p Port) error {
	if p.Reading.Err() != nil {
		return nil //nolint:nilerr // A worker may be drained before it starts.
	}
	address := Address{s.topology, p.Name}
	if _, err := s.conn.Subscribe(address.cancelSubject("*"), func(msg *nats.Msg) { s.cancel(address, msg) }); err != nil {
		return err
	}
	s.served = append(s.served, &subscriber{Port: p})
	return s.Suspend(s.suspended)
}

// subscriber is a port that is served. stop is nil while it takes no requests.
type subscriber struct {
	Port
	stop func()
}

// Suspend leaves all further requests to other workers, or takes a share of them again. Its calls must overlap neither
// each other nor those of Serve.
func (s *Server) Suspend(suspended bool) error {
	s.suspended = suspended
	for _, p := range s.served {
		switch {
		case suspended && p.stop != nil:
			p.stop()
			p.stop = nil
		case !suspended && p.stop == nil && p.Reading.Err() == nil:
			if err := s.subscribe(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Server) subscribe(p *subscriber) error {
	subject := Address{s.topology, p.Name}.askSubject("*")
	requests, err := s.conn.QueueSubscribe(subject, "workers", func(msg *nats.Msg) { s.receive(&p.Port, msg) })
	if err != nil {
		return err
	}
	// Those that are on their way are still answered, if only with a refusal, upon which their callers ask again.
	// Drain and Unsubscribe fail only on a closed connection.
	keep := context.AfterFunc(p.Reading, func() { _ = requests.Drain() })
	p.stop = func() {
		if keep() {
			_ = requests.Unsubscribe()
		}
	}
	return nil
}

// Flush returns once the NATS server has the subscriptions of the ports that are served.
func (s *Server) Flush(ctx context.Context) error {
	for {
		limited, cancel := context.WithTimeout(ctx, time.Second)
		err := s.conn.FlushWithContext(limited)
		cancel()
		if err == nil || s.conn.IsClosed() || !wait.For(ctx, dialPause) { // a connection that is lost comes back
			return err
		}
	}
}

// fromItsCaller reports whether a message's reply subject is its sender's own. NATS does not check that, so without
// this a caller could send answers to another, or cancel another's requests.
func fromItsCaller(a Address, msg *nats.Msg) bool {
	caller, _, _ := strings.Cut(strings.TrimPrefix(msg.Subject, a.askSubject("")), ".")
	_, own := a.number(caller, msg.Reply)
	return own
}

// receive runs no user code, so that no request waits for another.
func (s *Server) receive(p *Port, msg *nats.Msg) {
	if !fromItsCaller(Address{s.topology, p.Name}, msg) {
		return
	}
	arrived := time.Now()
	var r request
	respond := func(a answer, value []byte) {
		a.Sent, a.Deadline = r.Sent+min(time.Since(arrived), r.Within), p.Deadline
		if errors.Is(s.send(msg.Reply, a, value), nats.ErrMaxPayload) {
			reason := fmt.Sprintf("the answer has %d bytes once it is encoded, and a message takes at most %d", len(value), s.conn.MaxPayload())
			_ = s.send(msg.Reply, answer{Sent: a.Sent, Deadline: a.Deadline, Outcome: outcome.Failed, Component: p.Name, Reason: reason}, nil)
		}
	}
	if len(msg.Data) > maxHeader+maxRequest {
		respond(answer{Error: ErrTooLarge.Error()}, nil)
		return
	}
	r, value, err := decode[request](msg.Data)
	switch {
	case err != nil:
		respond(answer{Error: err.Error()}, nil)
		return
	case r.Describe:
		respond(answer{Types: p.Endpoint.Types()}, nil)
		return
	}
	ctx, cancel := context.WithDeadline(call.WithLabel(context.Background(), r.Label), arrived.Add(r.Within))
	err = s.begin(msg, cancel, func() { respond(ask(ctx, p.Endpoint, value)) })
	if err != nil {
		cancel()
		respond(answer{Outcome: outcome.Shed, Component: p.Name, Reason: err.Error()}, nil)
	}
}

func ask(ctx context.Context, e call.Endpoint, request []byte) (answer, []byte) {
	r, err := e.Ask(ctx, request)
	if err != nil {
		return answer{Error: err.Error(), Unavailable: errors.Is(err, call.ErrUnavailable)}, nil
	}
	return answer{Outcome: r.Outcome, Level: r.Level, Component: r.Component, Reason: r.Reason, Fallback: r.Fallback}, r.Value
}

// begin does a request's work on a goroutine of its own, or returns why there is no room for it.
func (s *Server) begin(msg *nats.Msg, cancel context.CancelFunc, work func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return errors.New("its worker has stopped")
	case s.inProgress[msg.Reply] != nil:
		return errors.New("the caller has a request of the same number in progress")
	case len(s.inProgress) >= maxInProgress || s.bytes+len(msg.Data) > maxBytes:
		s.shed++
		if bits.OnesCount64(s.shed) == 1 {
			s.log.Warn("too many requests are in progress, so further ones are shed before they become roots", "shed", s.shed)
		}
		return fmt.Errorf("its worker has %d requests in progress, of %d MiB", len(s.inProgress), s.bytes>>20)
	}
	s.inProgress[msg.Reply] = cancel
	s.bytes += len(msg.Data)
	s.answering.Go(func() {
		defer s.end(msg)
		work()
	})
	return nil
}

func (s *Server) end(msg *nats.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inProgress[msg.Reply]()
	delete(s.inProgress, msg.Reply)
	s.bytes -= len(msg.Data)
}

// send answers once. If that is lost, the caller's deadline ends its wait.
func (s *Server) send(subject string, a answer, value []byte) error {
	a.Error, a.Reason = s.redact(a.Error), s.redact(a.Reason)
	data, err := encode(a, value)
	if err != nil {
		return err
	}
	return s.conn.Publish(subject, data)
}

// cancel ends a request, if this worker has it. Each subscription has a goroutine of its own, so the request may
// have come earlier and still be waiting in its subscription. Hence the barrier.
func (s *Server) cancel(a Address, msg *nats.Msg) {
	if !fromItsCaller(a, msg) {
		return
	}
	reply := msg.Reply
	_ = s.conn.Barrier(func() { // which fails only on a closed connection
		s.mu.Lock()
		defer s.mu.Unlock()
		if cancel := s.inProgress[reply]; cancel != nil {
			cancel()
		}
	})
}

// Close sends the last answers, and closes the connection. The ports' tasks must have stopped.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()

	answered := make(chan struct{})
	go func() {
		s.answering.Wait()
		close(answered)
	}()
	select {
	case <-answered:
	case <-time.After(lastAnswersWait):
	}
	s.conn.Close()
}
