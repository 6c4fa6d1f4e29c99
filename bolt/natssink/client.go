package natssink

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/wire/natsdial"
)

// client is a sink's connection.
type client[T any] struct {
	config  Config[T]
	conn    *natsdial.Conn // or nil
	denials denials
}

func (c *client[T]) Open(_ context.Context, t bolt.Task) error {
	if err := checkSubject(c.config.Subject); err != nil {
		return err
	}
	err := c.connect()
	if natsdial.IsOutage(err) {
		t.Log.Warn("NATS cannot be reached yet", "error", err)
		return nil
	}
	return err
}

func (c *client[T]) connect() (err error) {
	if c.conn == nil || c.conn.IsClosed() {
		c.conn, err = natsdial.Dial(c.config.URL, append(slices.Clip(c.config.Options), c.denials.listen))
	}
	return err
}

// flush waits until the server has seen all that was published, and returns the subjects that it denied.
func (c *client[T]) flush(ctx context.Context) (denied map[string]error, err error) {
	if err := c.conn.FlushWithContext(ctx); err != nil {
		return nil, err
	}
	return c.denials.take(ctx, c.conn.LastError())
}

func (c *client[T]) Timeout() time.Duration { return connector.Patience }

func (c *client[T]) Close() error {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
	return nil
}

// CheckMove goes by the user's functions, since all that the sinks themselves must remember is in NATS.
func (c *client[T]) CheckMove() error {
	return cmp.Or(connector.CheckFunc("Tokens", c.config.Tokens), connector.CheckFunc("Encode", c.config.Encode))
}
