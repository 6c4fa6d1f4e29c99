package control

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
)

// The limits of the protocol.
const (
	// MaxMessage is the most bytes in any message. An [OutboxMessage] with the largest value fits in it.
	MaxMessage = 6 << 20
	// MaxSubmission is the most bytes in a request to nimbus, and so in a spec.
	MaxSubmission = 2 << 20
	// MaxSlots is the most slots that a supervisor offers or a worker takes.
	MaxSlots = 4096
	// MaxText is the most bytes that are kept of an error's text.
	MaxText = 8 << 10
	// MaxOutput is the most bytes of a process's last output that go to nimbus.
	MaxOutput = 4 << 10
)

// Encode returns the bytes of a message of this package.
func Encode[M any](message M) ([]byte, error) {
	data, err := json.Marshal(message)
	if err != nil {
		return nil, fmt.Errorf("encoding a control message: %w", err)
	}
	return data, checkSize(data, MaxMessage)
}

// Decode reads a message of this package, and validates it if it is of a kind that can be invalid.
func Decode[M any](data []byte) (M, error) {
	var message M
	if err := checkSize(data, MaxMessage); err != nil {
		return message, err
	}
	if err := json.Unmarshal(data, &message); err != nil {
		return message, fmt.Errorf("decoding a control message: %w", err)
	}
	if v, ok := any(&message).(interface{ Validate() error }); ok {
		return message, v.Validate()
	}
	return message, nil
}

// CheckRequest refuses a request to nimbus that is too large.
func CheckRequest(data []byte) error { return checkSize(data, MaxSubmission) }

func checkSize(data []byte, limit int) error {
	if len(data) > limit {
		return fmt.Errorf("the message has %d bytes, and the limit is %d MiB", len(data), limit>>20)
	}
	return nil
}

// Publish sends a message once. The message may be lost on the way, with no error.
func Publish[M any](conn *nats.Conn, subject string, message M) error {
	data, err := Encode(message)
	if err != nil {
		return err
	}
	return publish(conn, subject, "", data)
}

func publish(conn *nats.Conn, subject, reply string, data []byte) error {
	err := conn.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Data: data})
	if errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrBadSubject) {
		return fmt.Errorf("sending to %s: %w", subject, err)
	}
	return nil // any other error is of a connection that is being restored
}

// Unsubscribe ends a subscription. That fails only if it has already ended with its connection.
func Unsubscribe(sub *nats.Subscription) { _ = sub.Unsubscribe() }

// Clip cuts a text down to about limit bytes, between two characters.
func Clip(text string, limit int) string {
	for i := range text {
		if i >= limit {
			return text[:i] + "..."
		}
	}
	return text
}
