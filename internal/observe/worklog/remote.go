package worklog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
)

// Subject is where a supervisor, whose name must be valid, serves its logs.
func Subject(supervisor string) string { return "gale.logs." + supervisor }

type request struct {
	Submission control.ID `json:"submission"`
	From       int64      `json:"from"`
}

// Validate checks the id, which becomes a path.
func (r *request) Validate() error { return r.Submission.Validate() }

// Serve answers a [Reader] until the subscription ends.
func (s *Store) Serve(conn *nats.Conn, supervisor string) (*nats.Subscription, error) {
	return conn.Subscribe(Subject(supervisor), func(msg *nats.Msg) {
		var p page
		r, err := control.Decode[request](msg.Data)
		if err == nil {
			p, err = s.read(r.Submission, r.From)
		}
		if err != nil {
			p.Error = err.Error()
		}
		_ = control.Publish(conn, msg.Reply, p) // without an answer the reader asks again
	})
}

// Reader reads the log of one submission, from its oldest line.
type Reader struct {
	Conn       *nats.Conn
	Submission control.ID

	next map[string]int64 // by supervisor
}

// Read returns, in time order, the lines that the supervisors have added since the last call. With an error it
// still returns all that it could read, and the next call continues from there.
func (r *Reader) Read(ctx context.Context, supervisors ...string) ([]Line, error) {
	type part struct {
		lines []Line
		next  int64
		err   error
	}
	parts := make([]part, len(supervisors))
	var reading sync.WaitGroup
	for i, name := range supervisors {
		reading.Go(func() {
			p := &parts[i]
			p.lines, p.next, p.err = r.readFrom(ctx, name, r.next[name])
		})
	}
	reading.Wait()

	if r.next == nil {
		r.next = map[string]int64{}
	}
	var lines []Line
	var err error
	for i, p := range parts {
		lines, r.next[supervisors[i]] = append(lines, p.lines...), p.next
		if p.err != nil {
			err = errors.Join(err, fmt.Errorf("the log on %s: %w", supervisors[i], p.err))
		}
	}
	slices.SortStableFunc(lines, func(a, b Line) int { return a.Time.Compare(b.Time) })
	return lines, err
}

func (r *Reader) readFrom(ctx context.Context, supervisor string, from int64) (lines []Line, next int64, err error) {
	// The bound is for a worker that writes faster than its log is read.
	for range 2 * keptSegments * segmentSize / pageSize {
		p, err := r.ask(ctx, supervisor, from)
		if err != nil || len(p.Text) == 0 {
			return lines, from, err
		}
		lines, from = append(lines, parse(p.Text)...), p.Next
	}
	return lines, from, nil
}

func (r *Reader) ask(ctx context.Context, supervisor string, from int64) (page, error) {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	data, err := control.Encode(request{Submission: r.Submission, From: from})
	if err != nil {
		return page{}, err
	}
	msg, err := r.Conn.RequestWithContext(ctx, Subject(supervisor), data)
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, context.DeadlineExceeded) {
		return page{}, errors.New("it does not answer")
	} else if err != nil {
		return page{}, err
	}
	p, err := control.Decode[page](msg.Data)
	if err == nil && p.Error != "" {
		err = errors.New(p.Error)
	}
	return p, err
}
