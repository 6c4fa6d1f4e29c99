package link

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"regexp"

	"github.com/nats-io/nats.go"
)

const (
	// MaxPeers is the most workers in a mesh.
	MaxPeers = 1024

	maxSubject = 512
)

// Config describes one worker's place in a mesh.
type Config struct {
	// Data carries ordinary messages. Control carries urgent ones, and the acks of both. They may be
	// shared with other users, and stay open after Close.
	Data, Control *nats.Conn
	// Express carries data that goes before the rest. If it is nil, Data does.
	Express *nats.Conn
	// Subject is a prefix unique to this run of the topology. The mesh uses Subject.WORKER.data,
	// .urgent, .express and .acks.
	Subject string
	// Self is this worker, from 0 to Peers-1. Peers counts all the workers, this one included.
	Self, Peers int
	// Incarnation tells this process from those that had its index before, and is higher than theirs.
	Incarnation uint64
	// Incarnations has that of each peer, and nil means all 0. The entry for Self is not read.
	Incarnations []uint64
	// Log may be nil.
	Log *slog.Logger
}

var literalSubject = regexp.MustCompile(`^[^.*>\s\pC]+(\.[^.*>\s\pC]+)*$`)

func (c *Config) validate() error {
	switch {
	case c.Data == nil || c.Control == nil:
		return errors.New("it needs a data and a control connection")
	case c.Peers < 1 || c.Peers > MaxPeers:
		return fmt.Errorf("it has %d peers, and needs 1 to %d", c.Peers, MaxPeers)
	case c.Self < 0 || c.Self >= c.Peers:
		return fmt.Errorf("worker %d is not one of its %d peers", c.Self, c.Peers)
	case c.Incarnations != nil && len(c.Incarnations) != c.Peers:
		return fmt.Errorf("it has %d incarnations for %d peers", len(c.Incarnations), c.Peers)
	case len(c.Subject) > maxSubject:
		return fmt.Errorf("its subject is over %d bytes long", maxSubject)
	case !literalSubject.MatchString(c.Subject):
		return fmt.Errorf("its subject %q has an empty token, a wildcard, a space or a control character", c.Subject)
	}
	for _, conn := range []*nats.Conn{c.Data, c.Control} {
		if limit := conn.MaxPayload(); limit > 0 && limit < maxFrame {
			return fmt.Errorf("the NATS server takes payloads of %d bytes: raise its max_payload to %d or more", limit, maxFrame)
		}
	}
	return nil
}

func (c *Config) conn(l lane) *nats.Conn {
	return [lanes]*nats.Conn{c.Data, c.Control, cmp.Or(c.Express, c.Data)}[l]
}

func (c *Config) laneSubject(worker int, l lane) string {
	return fmt.Sprintf("%s.%d.%s", c.Subject, worker, [lanes]string{"data", "urgent", "express"}[l])
}

func (c *Config) ackSubject(worker int) string { return fmt.Sprintf("%s.%d.acks", c.Subject, worker) }
