package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Grace is how long a blob is kept with nothing referring to it. It gives the submission that follows an upload
// time to arrive.
const Grace = time.Hour

// Ensure creates the store if it is missing, and sets its number of replicas. It tries only once.
func (s *Store) Ensure(ctx context.Context, replicas int) error {
	info, err := s.js.StreamInfo(Stream, nats.Context(ctx))
	switch {
	case errors.Is(err, nats.ErrStreamNotFound):
		_, err = s.js.AddStream(&nats.StreamConfig{
			Name: Stream, Subjects: []string{prefix + ">"}, Storage: nats.FileStorage, Replicas: replicas,
			MaxMsgsPerSubject: 1, AllowDirect: true,
		}, nats.Context(ctx))
	case err == nil && info.Config.Replicas != replicas:
		info.Config.Replicas = replicas
		_, err = s.js.UpdateStream(&info.Config, nats.Context(ctx))
	}
	return err
}

// Holders returns the servers that have a replica, by name, and whether it is up to date. There are
// none while the store takes no writes. It tries only once.
func (s *Store) Holders(ctx context.Context) (map[string]bool, error) {
	info, err := s.js.StreamInfo(Stream, nats.Context(ctx))
	switch {
	case err != nil:
		return nil, err
	case info.Cluster == nil:
		return map[string]bool{"": true}, nil
	case info.Cluster.Leader == "":
		return nil, nil
	}
	holders := map[string]bool{info.Cluster.Leader: true}
	for _, replica := range info.Cluster.Replicas {
		holders[replica.Name] = replica.Current && !replica.Offline
	}
	return holders, nil
}

// subjects returns the sorted subjects that match a filter and hold a message.
func (s *Store) subjects(ctx context.Context, filter string) ([]string, error) {
	info, err := s.js.StreamInfo(Stream, &nats.StreamInfoRequest{SubjectsFilter: filter}, nats.Context(ctx))
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(info.State.Subjects)), nil
}

// Sweep deletes the blobs, complete or not, that were last written before a time and are not to be kept. It
// returns their digests. A concurrent Put loses nothing.
func (s *Store) Sweep(ctx context.Context, keep map[string]bool, before time.Time) (deleted []string, err error) {
	subjects, err := s.subjects(ctx, prefix+"*.*")
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, subject := range subjects {
		digest, _, _ := strings.Cut(strings.TrimPrefix(subject, prefix), ".")
		if seen[digest] || keep[digest] {
			continue
		}
		seen[digest] = true
		all := prefix + digest + ".*"
		last, err := s.js.GetLastMsg(Stream, all, nats.Context(ctx))
		if errors.Is(err, nats.ErrMsgNotFound) || err == nil && !last.Time.Before(before) {
			continue
		}
		if err == nil { // what a Put writes from now on has a higher sequence
			err = s.js.PurgeStream(Stream, &nats.StreamPurgeRequest{Subject: all, Sequence: last.Sequence + 1}, nats.Context(ctx))
		}
		if err != nil {
			return deleted, err
		}
		deleted = append(deleted, digest)
	}
	return deleted, nil
}

// CopyTo writes all that s holds to another store. The values of outboxes keep their order.
func (s *Store) CopyTo(ctx context.Context, to *Store) error {
	subjects, err := s.subjects(ctx, prefix+">")
	if errors.Is(err, nats.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	for _, subject := range subjects {
		data, err := s.read(ctx, subject)
		if err == nil {
			err = to.write(ctx, subject, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
