package store

import (
	"context"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
)

const (
	errorHeader = "Error"
	// handlers is how many requests on one subject a node serves at once.
	handlers = 8
)

// handleAll handles the requests on a subject until ctx ends. The queue group may be empty.
func handleAll(ctx context.Context, conn *nats.Conn, subject, queue string, handle func(*nats.Msg)) error {
	requests := make(chan *nats.Msg, 16*handlers) // more are dropped, and their senders repeat them
	sub, err := conn.ChanQueueSubscribe(subject, queue, requests)
	if err != nil {
		return err
	}
	defer control.Unsubscribe(sub)
	var serving sync.WaitGroup
	for range handlers {
		serving.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case request := <-requests:
					handle(request)
				}
			}
		})
	}
	serving.Wait()
	return nil
}

// respond answers with data, or with an error in a header.
func respond(request *nats.Msg, header nats.Header, data []byte, err error) {
	if err != nil {
		header.Set(errorHeader, control.Clip(strings.Join(strings.Fields(err.Error()), " "), control.MaxText))
	}
	_ = request.RespondMsg(&nats.Msg{Header: header, Data: data}) // if that is lost, the sender asks again
}
