// Package natssink publishes tuples to a JetStream stream, or over core NATS. Each message has its
// tuple's level in the header Gale-Level.
package natssink

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/connector"
)

// Config says where and how tuples are published.
type Config[T any] struct {
	// URL lists the servers, separated by commas.
	URL string
	// Options configure the client, for example its TLS and credentials. Reconnect options have no effect, because
	// the sink reconnects by itself.
	Options []nats.Option

	// Subject is the subject to publish on. It must have no wildcards.
	Subject string
	// Tokens, if set, returns tokens to append to Subject for a tuple. Each stays one token: dots, wildcards,
	// spaces, control characters and % are percent-encoded, and an empty token becomes %.
	Tokens func(T) []string
	// Encode makes a message's data. The default is JSON.
	Encode func(T) ([]byte, error)
	// DeadLetter receives each tuple that can never be published, such as one that is too large. If it is nil or
	// fails, the epoch fails once its other tuples are published.
	DeadLetter func(v T, cause error) error

	// PublishOnly is for a [JetStream] sink that may publish, but not use JetStream's API. It then keeps no
	// record of its epochs, and repeats messages after an outage that outlasts the stream's duplicate window.
	PublishOnly bool
}

func (c *Config[T]) message(v T, level float64) (*nats.Msg, error) {
	m := &nats.Msg{Subject: c.Subject, Header: nats.Header{connector.LevelHeader: {connector.FormatLevel(level)}}}
	if c.Tokens != nil {
		m.Subject = extend(m.Subject, c.Tokens(v))
	}
	if len(m.Subject) > maxSubject {
		return nil, fmt.Errorf("the subject has %d bytes, and the limit is %d", len(m.Subject), maxSubject)
	}
	var err error
	m.Data, err = connector.Encode(c.Encode, v)
	return m, err
}

// blamesMessage reports whether the client refused to publish a message for what it is.
func blamesMessage(err error) bool {
	return errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrBadSubject)
}
