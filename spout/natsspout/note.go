package natsspout

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// note is stored with a position. A position of format 1 has none.
type note struct {
	// Created tells the stream from another of the same name.
	Created time.Time `json:"created"`
	// Seen is a time on the server's clock. No message after the position was stored before it.
	Seen time.Time `json:"seen"`
	// Sparse is the stream's last sequence when reading began, if messages had been deleted from its middle by then.
	Sparse uint64 `json:"sparse,omitempty"`
	// StartedOver is set if reading began at Start, in spite of the consumers.
	StartedOver bool `json:"started_over,omitempty"`
}

func parseNote(text string) (n note, err error) {
	if err := json.Unmarshal([]byte(text), &n); err != nil {
		return n, fmt.Errorf("the checkpoint's note %q is not a JetStream spout's: %w", text, err)
	}
	return n, nil
}

func (n note) String() string {
	text, _ := json.Marshal(n) // fails only for a year that the server's own JSON cannot hold
	return string(text)
}

// describes reports whether the note was made on this stream. One that was restored from a backup may
// have a new time of creation, but holds messages from before.
func (n note) describes(stream *jetstream.StreamInfo) bool {
	return stream.Created.Equal(n.Created) || stream.State.Msgs > 0 && !stream.State.FirstTime.After(n.Seen)
}
