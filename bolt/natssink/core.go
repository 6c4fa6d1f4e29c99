package natssink

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/wire/natsdial"
)

// Core returns the constructor of a sink that publishes each tuple as it arrives. At the end of an epoch the sink
// confirms that the server has them all, and publishes them again if the connection broke. Core NATS does not say
// whether any subscriber received them.
func Core[T any](c Config[T]) func() bolt.Sink[T] {
	return connector.NewSink(func() connector.Target[T, publication] { return &core[T]{client[T]{config: c}} }, c.DeadLetter)
}

type core[T any] struct{ client[T] }

// publication is a message, and the connection that it was last sent over.
type publication struct {
	*nats.Msg
	over *natsdial.Conn
}

func (s *core[T]) Prepare(v T, level float64) (publication, error) {
	m, err := s.config.message(v, level)
	if err != nil || s.conn == nil {
		return publication{Msg: m}, err
	}
	if err := s.conn.PublishMsg(m); blamesMessage(err) {
		return publication{}, err
	} else if err != nil {
		return publication{Msg: m}, s.Close() // so that no later tuple passes this one
	}
	return publication{Msg: m, over: s.conn}, nil
}

func (s *core[T]) Write(ctx context.Context, _ connector.Key, items []connector.Item[publication]) error {
	if err := s.connect(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connector.Patience)
	defer cancel()
	if err := s.confirm(ctx, items); err != nil {
		return errors.Join(fmt.Errorf("publishing to NATS: %w", err), s.Close())
	}
	return nil
}

// confirm publishes what this connection has not carried, and waits until the server has seen it all.
// Of a long backlog it takes a part, so that each try gets somewhere.
func (s *core[T]) confirm(ctx context.Context, items []connector.Item[publication]) error {
	const most = 65536
	sent := 0
	for i := range items {
		item := &items[i]
		if item.Data.over == s.conn {
			continue
		}
		if sent++; sent > most {
			items = items[:i]
			break
		}
		if err := s.conn.PublishMsg(item.Data.Msg); blamesMessage(err) {
			item.Refused = err
		} else if err != nil {
			return err
		}
	}
	denied, err := s.flush(ctx)
	if err != nil {
		return err
	}
	for i := range items {
		if cause := denied[items[i].Data.Subject]; cause != nil {
			items[i].Refused = cause
		}
	}
	connector.AllWritten(items)
	return nil
}
