package natsspout

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// The headers of a port's reply, beside [connector.LevelHeader].
const (
	// OutcomeHeader holds the name of the request's outcome.
	OutcomeHeader = "Gale-Outcome"
	// ComponentHeader names the component that made the request miss.
	ComponentHeader = "Gale-Component"
	// FallbackHeader is "true" if the request missed, and the data is the fallback's.
	FallbackHeader = "Gale-Fallback"
	// ErrorHeader and ErrorCodeHeader are set if the reply has no answer, as in the NATS services protocol. The
	// code is an HTTP status.
	ErrorHeader     = "Nats-Service-Error"
	ErrorCodeHeader = "Nats-Service-Error-Code"
)

// PortConfig says which requests a port takes, and how it replies.
type PortConfig[Req, Resp any] struct {
	Requests CoreConfig[Req]
	// Encode makes the data of a reply. The default is JSON.
	Encode func(Resp) ([]byte, error)
	// Fallback, if set, answers the requests that miss. It runs within the port's margin.
	//
	// Both functions must be safe for concurrent use.
	Fallback func(missed spout.Root[Req]) Resp
}

// AddPort adds a [Core] spout that replies. Each message is a request, and gets one reply on its reply subject
// by its deadline, also if it misses. The other arguments are as in service.AddPort.
func AddPort[Req, Resp any](
	b *topology.Builder, name string, c PortConfig[Req, Resp], handle func(topology.Stream[Req]) topology.Stream[Resp], opts ...topology.SpoutOption,
) {
	newSpout := func() *port[Req, Resp] {
		p := &port[Req, Resp]{coreSpout: coreSpout[Req]{config: c.Requests}, replies: c}
		p.responder = p
		return p
	}
	requests := topology.AddSpout(b, name, newSpout, append([]topology.SpoutOption{topology.Live()}, opts...)...)
	if handle == nil {
		b.Refuse(name, "its function is nil", "give a function that returns the stream of answers")
		return
	}
	topology.Reply(requests, handle(requests))
}

// port is a core spout that replies. Each request has a goroutine that waits for it to end.
type port[Req, Resp any] struct {
	coreSpout[Req]
	connector.Port[Req, Resp]
	replies  PortConfig[Req, Resp]
	unsent   *bolt.Counter
	inFlight sync.WaitGroup
	warned   sync.Once
}

func (p *port[Req, Resp]) Open(ctx context.Context, t spout.Task) error {
	p.unsent = t.Counter("unsent_replies")
	return errors.Join(p.Port.Open(ctx, t), p.coreSpout.Open(ctx, t))
}

func (p *port[Req, Resp]) ask(c *spout.Call[Req], subject string, request Req, t spout.Timing) {
	r := p.Emit(c, request, t)
	if subject == "" {
		return
	}
	p.inFlight.Go(func() {
		err := r.Await(context.Background(), func(answer Resp, root spout.Root[Req]) error { return p.reply(subject, answer, root) })
		if err != nil {
			p.noteUnsent(err)
			p.refuse(subject, http.StatusInternalServerError, "the answer could not be sent")
		}
	})
}

// reply sends the answer, the fallback's or the miss. It leaves out the reason, which may hold a bolt's error or a stack.
func (p *port[Req, Resp]) reply(subject string, answer Resp, r spout.Root[Req]) (err error) {
	m := &nats.Msg{Subject: subject, Header: nats.Header{OutcomeHeader: {r.Outcome.String()}, connector.LevelHeader: {connector.FormatLevel(r.Level)}}}
	if !r.Outcome.Finished() {
		m.Header.Set(ComponentHeader, r.Component)
		if p.replies.Fallback == nil {
			setError(m, connector.Status(r.Outcome), fmt.Sprintf("request %s at %s", r.Outcome, r.Component))
			return p.publish(m)
		}
		answer = p.replies.Fallback(r)
		m.Header.Set(FallbackHeader, "true")
	}
	if m.Data, err = connector.Encode(p.replies.Encode, answer); err != nil {
		return err
	}
	return p.publish(m)
}

func (p *port[Req, Resp]) refuse(subject string, status int, text string) {
	if subject == "" {
		return
	}
	m := &nats.Msg{Subject: subject, Header: nats.Header{}}
	setError(m, status, text)
	_ = p.publish(m) // without a connection there is nobody to tell
}

func setError(m *nats.Msg, status int, text string) {
	m.Header.Set(ErrorCodeHeader, strconv.Itoa(status))
	m.Header.Set(ErrorHeader, text)
}

func (p *port[Req, Resp]) publish(m *nats.Msg) error {
	conn := p.subscriber.connected()
	if conn == nil {
		return errors.New("there is no connection to NATS")
	}
	return conn.PublishMsg(m)
}

func (p *port[Req, Resp]) noteUnsent(err error) {
	p.unsent.Add(1)
	p.warned.Do(func() {
		p.log.Warn("a reply could not be sent; further ones are only counted", "error", err)
	})
}

func (p *port[Req, Resp]) Close() error {
	p.subscriber.unlisten()
	for more := true; more; {
		select {
		case m := <-p.waiting:
			p.dropped.Add(1)
			p.refuse(m.Reply, http.StatusServiceUnavailable, "the port takes no requests")
		default:
			more = false
		}
	}
	p.inFlight.Wait()
	if conn := p.subscriber.connected(); conn != nil {
		_ = conn.FlushTimeout(patience) // the callers of what does not leave time out
	}
	return p.coreSpout.Close()
}
