// Package natsspout reads a JetStream stream, or a subject of core NATS, whose requests it can also answer.
package natsspout

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/connector"
)

// Message is what a spout has read.
type Message struct {
	Subject string
	// Reply is the subject on which the sender waits for a reply. It is set only in core NATS.
	Reply  string
	Header nats.Header
	Data   []byte
	// Time is when the stream stored the message or, in core NATS, when the spout received it. A live
	// spout's clock starts then.
	Time time.Time
	// Sequence is the message's sequence number in the stream, and 0 in core NATS.
	Sequence uint64
}

func format[T any](decode func(Message) (T, error), deadLetter func(Message, error)) connector.Format[Message, T] {
	return connector.Format[Message, T]{
		Decode: decode, DeadLetter: deadLetter,
		Payload: func(m Message) []byte { return m.Data },
		Locate: func(m Message) string {
			if m.Sequence == 0 { // a subject may hold a key, so it is quoted
				return fmt.Sprintf("%q", m.Subject)
			}
			return fmt.Sprintf("%q, sequence %d", m.Subject, m.Sequence)
		},
	}
}

const (
	// perCall is the most messages that one Next reads.
	perCall = 1024
	// patience is how long a request to the server may take.
	patience = 5 * time.Second
)
