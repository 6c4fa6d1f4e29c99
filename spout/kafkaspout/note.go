package kafkaspout

import (
	"cmp"
	"encoding/base64"
	"strings"
)

// note is what a checkpoint holds beside each offset. Positions of format 1 have the zero note.
type note struct {
	// topicID is empty if the brokers give none.
	topicID string
	// fromStart is set if keyed state is built from the configured start, so that the group's offsets do not
	// apply to a partition that the checkpoint lacks.
	fromStart bool
}

const fromStartSuffix = " from-start"

func parseNote(text string) (n note) {
	n.topicID, n.fromStart = strings.CutSuffix(text, fromStartSuffix)
	return n
}

func (n note) String() string {
	if n.fromStart {
		return n.topicID + fromStartSuffix
	}
	return n.topicID
}

func (n note) merge(other note) note {
	return note{topicID: cmp.Or(n.topicID, other.topicID), fromStart: n.fromStart || other.fromStart}
}

// formatID writes a topic's id as Kafka's tools do.
func formatID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}
