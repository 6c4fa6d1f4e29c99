// Package profile takes pprof profiles of workers, over NATS, so that no worker needs a port.
package profile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
)

// The lengths of a CPU profile.
const (
	UsualSeconds = 10
	MaxSeconds   = 120
)

// ErrSilent is the error of a worker that should answer, and has not.
var ErrSilent = errors.New("it does not answer")

// Kinds lists the kinds of profile.
var Kinds = []string{"cpu", "heap", "allocs", "goroutine"}

// Request asks for a profile. Seconds is the length of a CPU profile.
type Request struct {
	Kind    string `json:"kind"`
	Seconds int    `json:"seconds"`
}

// Validate checks the kind and the length.
func (r *Request) Validate() error {
	if !slices.Contains(Kinds, r.Kind) {
		return fmt.Errorf("%.40q is not a kind of profile; choose %s", r.Kind, strings.Join(Kinds, ", "))
	}
	if r.Seconds < 1 || r.Seconds > MaxSeconds {
		return fmt.Errorf("a profile cannot last %d seconds; choose from 1 to %d", r.Seconds, MaxSeconds)
	}
	return nil
}

type answer struct {
	Data  []byte `json:"data,omitempty"`
	Error string `json:"error,omitempty"`
}

func subject(w control.WorkerID) string { return "gale.run." + w.String() + ".profile" }

// Serve answers for a worker, with profiles of its whole process, until stop is called.
func Serve(conn *nats.Conn, w control.WorkerID) (stop func(), err error) {
	requests := make(chan *nats.Msg, 4)
	sub, err := conn.ChanSubscribe(subject(w), requests)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			select {
			case msg := <-requests:
				serving.Go(func() { reply(ctx, conn, msg) })
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		control.Unsubscribe(sub)
		cancel()
		serving.Wait()
	}, nil
}

func reply(ctx context.Context, conn *nats.Conn, msg *nats.Msg) {
	var data bytes.Buffer
	r, err := control.Decode[Request](msg.Data)
	if err == nil {
		err = r.write(ctx, &data)
	}
	if err == nil {
		err = control.Publish(conn, msg.Reply, answer{Data: data.Bytes()})
	}
	if err != nil {
		_ = control.Publish(conn, msg.Reply, answer{Error: err.Error()}) // without an answer the asker gives up
	}
}

func (r *Request) write(ctx context.Context, to *bytes.Buffer) error {
	if r.Kind != "cpu" {
		if r.Kind != "goroutine" {
			runtime.GC() // memory is profiled as of the latest collection
		}
		return pprof.Lookup(r.Kind).WriteTo(to, 0)
	}
	if err := pprof.StartCPUProfile(to); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	wait.For(ctx, time.Duration(r.Seconds)*time.Second) // if ctx ends sooner, the profile is shorter
	return nil
}

// Take returns a profile of one of a topology's workers, in pprof's format.
func Take(ctx context.Context, conn *nats.Conn, s *control.Status, index int, r Request) ([]byte, error) {
	if index < 0 || index >= len(s.Workers) {
		return nil, fmt.Errorf("%s has no worker %d; see 'gale status %[1]s'", s.Name, index)
	}
	if state := s.Workers[index].State; state == control.WorkerStopped || state == control.WorkerWaiting {
		return nil, fmt.Errorf("worker %d of %s is %s", index, s.Name, state)
	}
	patience := control.AnswerTimeout
	if r.Kind == "cpu" {
		patience += time.Duration(r.Seconds) * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	worker := control.WorkerID{Submission: s.ID, Generation: s.Generation, Index: index, Incarnation: s.Workers[index].Incarnation}
	a, err := ask(ctx, conn, worker, r)
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, nats.ErrNoResponders):
		err = ErrSilent
	case a.Error != "":
		err = errors.New(a.Error)
	}
	if err != nil {
		return nil, fmt.Errorf("profiling worker %d of %s: %w", index, s.Name, err)
	}
	return a.Data, nil
}

func ask(ctx context.Context, conn *nats.Conn, w control.WorkerID, r Request) (answer, error) {
	request, err := control.Encode(r)
	if err != nil {
		return answer{}, err
	}
	inbox := subject(w) + "." + string(control.NewID()) // a worker may not publish to the usual ones
	sub, err := conn.SubscribeSync(inbox)
	if err != nil {
		return answer{}, err
	}
	defer control.Unsubscribe(sub)
	if err := conn.PublishRequest(subject(w), inbox, request); err != nil {
		return answer{}, err
	}
	msg, err := sub.NextMsgWithContext(ctx)
	if err != nil {
		return answer{}, err
	}
	return control.Decode[answer](msg.Data)
}
