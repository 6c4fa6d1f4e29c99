package worker

import (
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/story"
)

// stories sends the records of roots with ids to nimbus, one batch at a time.
type stories struct {
	conn    *nats.Conn
	worker  control.WorkerID
	queue   *story.Queue
	excerpt func(string) string

	// latest is the batch that was last sent, or nil. archived is the number of the latest that the leader has.
	latest   *story.Batch
	archived atomic.Uint64
}

// open has the worker hear what the leader has archived, until the connection is closed.
func (s *stories) open(w *worker) error {
	s.conn, s.worker, s.queue, s.excerpt = w.conn, w.id, w.engine.Stories(), w.excerptOfRoot
	_, err := s.conn.Subscribe(s.worker.ArchivedSubject(), func(msg *nats.Msg) {
		if number, err := control.Decode[uint64](msg.Data); err == nil {
			s.archived.Store(max(number, s.archived.Load()))
		}
	})
	return err
}

// excerptOfRoot returns the error of one root as it may leave the worker. Any goroutine may call it.
func (w *worker) excerptOfRoot(text string) string { return w.excerpt(text, maxTraceText) }

// send sends the next batch, or the last again if the leader lacks that.
func (s *stories) send() {
	if s.latest == nil || s.latest.Number <= s.archived.Load() {
		s.latest = s.queue.Take(s.excerpt)
	}
	if s.latest != nil && s.conn.IsConnected() { // or copies would fill the connection's buffer
		// An error that lasts comes again with the worker's next report.
		_ = control.Publish(s.conn, s.worker.StoriesSubject(), control.Stories{Worker: s.worker, Batch: *s.latest})
	}
}

// flush sends once all that is left, for an engine that has been closed.
func (s *stories) flush() {
	for s.send(); s.latest != nil; s.send() {
		s.latest = nil
	}
}
