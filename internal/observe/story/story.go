// Package story keeps what became of single roots, by their ids. A worker's [Queue] gathers the records of its
// spouts, and hands them out in batches. Each node of nimbus puts those in its [Archive], where they outlast the worker.
// An id never leaves its worker: all else knows only its [Key].
package story

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/gale-stream/gale/internal/observe/trace"
)

// Key is the hash of an id.
type Key [16]byte

// KeyOf returns the key of an id.
func KeyOf(id string) Key {
	sum := sha256.Sum256([]byte(id))
	return Key(sum[:len(Key{})])
}

// MarshalText writes the key in hexadecimal.
func (k Key) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, k[:]), nil }

// UnmarshalText reads what MarshalText has written.
func (k *Key) UnmarshalText(text []byte) error {
	if hex.DecodedLen(len(text)) != len(k) {
		return errors.New("the key of a root's id has 32 hexadecimal digits")
	}
	_, err := hex.Decode(k[:], text)
	return err
}

// Record is how one root ended.
type Record struct {
	trace.Trace
	ID    string  `json:"-"`
	Level float64 `json:"level,omitempty"`
	// Followed is set if it asked to be.
	Followed bool `json:"followed,omitempty"`
	// Every root has these, also without hops: its wait for admission, its time in queues, and its longest single
	// wait or call, which was due to the component Slowest.
	Admission time.Duration `json:"admission,omitempty"`
	Queued    time.Duration `json:"queued,omitempty"`
	Longest   time.Duration `json:"longest,omitempty"`
	Slowest   uint16        `json:"slowest,omitempty"`
}

// The two kinds of record are kept apart, so that a flood of one does not push out the other.
const (
	missed = iota
	followed
	kinds
)

func (r *Record) kind() int {
	if r.Followed {
		return followed
	}
	return missed
}

// Batch is some records on their way to nimbus. It is plain data.
type Batch struct {
	// Number counts a worker's batches from 1.
	Number uint64      `json:"number"`
	Pages  [kinds]Page `json:"pages"`
}

// Page holds records of one kind, in the form in which nimbus keeps and searches them.
type Page struct {
	// Lines has, for each record, a line break, its key, and its JSON. The oldest comes first, and ended at From.
	Lines []byte    `json:"lines,omitempty"`
	From  time.Time `json:"from,omitzero"`
	// Dropped counts the records before these for which the queue had no room.
	Dropped uint64 `json:"dropped,omitempty"`
}

// lineStart returns what the line of a key's record starts with. JSON has no line break, so nothing else matches.
func lineStart(k Key) []byte { return hex.AppendEncode([]byte{'\n'}, k[:]) }
