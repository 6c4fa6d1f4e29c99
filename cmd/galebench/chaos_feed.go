package main

import (
	"context"
	cryptorand "crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/gale-stream/gale/connector"
)

const (
	feedStream = "events"
	feedKeys   = 1000
)

// event is a message of the feed. They are numbered from 1.
type event struct{ Number, Key int64 }

func (e event) key() int64 { return e.Key }

func eventAt(seed uint64, number int64) event {
	return event{Number: number, Key: int64(rand.NewPCG(seed, uint64(number)).Uint64() % feedKeys)}
}

// eventFeed is a JetStream server in this process, and a steady publisher to it.
type eventFeed struct {
	url       string
	seed      uint64
	published atomic.Int64

	server *server.Server
	conn   *nats.Conn
	cancel context.CancelFunc
	done   chan error
}

func startFeed(ctx context.Context, dir, host string, seed uint64, rate int) (_ *eventFeed, err error) {
	f, token := &eventFeed{seed: seed, done: make(chan error, 1)}, cryptorand.Text()
	f.server, err = server.NewServer(&server.Options{
		Host: host, Port: server.RANDOM_PORT, Authorization: token, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: filepath.Join(dir, "feed"),
	})
	if err != nil {
		return nil, err
	}
	ctx, f.cancel = context.WithCancel(ctx)
	defer func() {
		if err != nil {
			f.close()
		}
	}()
	if f.server.Start(); !f.server.ReadyForConnections(time.Minute) {
		return nil, errors.New("the JetStream server did not start")
	}
	f.url = fmt.Sprintf("nats://%s@%s", token, f.server.Addr())
	if f.conn, err = nats.Connect(f.url); err != nil {
		return nil, err
	}
	js, err := jetstream.New(f.conn, jetstream.WithPublishAsyncTimeout(time.Minute))
	if err != nil {
		return nil, err
	}
	if _, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: feedStream}); err != nil {
		return nil, err
	}
	go func() { f.done <- f.publish(ctx, js, rate) }()
	return f, nil
}

// publish keeps to its rate until ctx ends.
func (f *eventFeed) publish(ctx context.Context, js jetstream.JetStream, rate int) error {
	const maxBatch = 2048
	var acks []jetstream.PubAckFuture
	for began := time.Now(); connector.Sleep(ctx, 10*time.Millisecond); acks = acks[:0] {
		done := f.published.Load()
		due := min(int64(time.Since(began).Seconds()*float64(rate)), done+maxBatch)
		for n := done + 1; n <= due; n++ {
			data, _ := json.Marshal(eventAt(f.seed, n)) // two integers cannot fail
			ack, err := js.PublishAsync(feedStream, data)
			if err != nil {
				return fmt.Errorf("publishing an event: %w", err)
			}
			acks = append(acks, ack)
		}
		for _, ack := range acks {
			select {
			case <-ack.Ok():
			case err := <-ack.Err():
				return fmt.Errorf("publishing an event: %w", err)
			}
		}
		f.published.Store(due)
	}
	return nil
}

// stop ends the publishing, and returns the number of events.
func (f *eventFeed) stop() (int64, error) {
	f.cancel()
	err := <-f.done
	return f.published.Load(), err
}

func (f *eventFeed) close() {
	f.cancel()
	f.conn.Close()
	f.server.Shutdown()
	f.server.WaitForShutdown()
}
