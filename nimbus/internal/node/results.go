package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/store"
)

const (
	// queues is how many values, each of a different submission, are stored at once.
	queues = 8
	// queueLength is how many messages wait in one queue. More are dropped, and their senders repeat them.
	queueLength = 64
	// attemptTimeout bounds the work on one message.
	attemptTimeout = 3 * time.Second
)

var (
	errSuperseded = errors.New("the worker has been replaced")
	errMigrating  = errors.New("the first node's store is still being copied to the others")
)

// resultServer writes the results of submissions to the store, and answers queries for them, while its node leads. It gives no answer when
// it cannot serve, so that the sender asks again.
type resultServer struct {
	*Daemon
	// term is the latest raft term in which the node has led, and has applied all that earlier leaders committed.
	term atomic.Uint64
}

// ready returns an error unless the node leads, and both its state and the store are up to date.
func (k *resultServer) ready() error {
	if k.migrating() {
		return errMigrating
	}
	r := k.raft.Load()
	term := r.CurrentTerm()
	if term == k.term.Load() {
		return r.VerifyLeader().Error()
	}
	if err := r.Barrier(attemptTimeout).Error(); err != nil {
		return err
	}
	k.term.Store(term)
	return nil
}

// serve takes workers' messages and clients' queries, and returns why it has stopped.
func (k *resultServer) serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer cancel()
	newQueue := func(handle func(context.Context, *nats.Msg) error, trouble string) chan *nats.Msg {
		queue := make(chan *nats.Msg, queueLength)
		serving.Go(func() { k.work(ctx, queue, handle, trouble) })
		return queue
	}

	queries, err := k.conn.ChanSubscribe(control.ResultsSubject, newQueue(k.answer, "results could not be read from the store"))
	if err != nil {
		return err
	}
	defer control.Unsubscribe(queries)
	records, err := k.conn.ChanSubscribe(control.CheckpointSubject, newQueue(k.answerCheckpoint, "the record of a checkpoint could not be sent"))
	if err != nil {
		return err
	}
	defer control.Unsubscribe(records)
	// A submission's messages all go to one queue, or they would contend for the next place in its log.
	var byHash [queues]chan *nats.Msg
	for i := range byHash {
		byHash[i] = newQueue(k.keep, "a value of an outbox could not be stored, and its worker waits")
	}
	messages, err := k.conn.Subscribe(control.ID("*").KeepSubject(), func(msg *nats.Msg) {
		select {
		case byHash[crc32.ChecksumIEEE([]byte(msg.Subject))%queues] <- msg:
		default:
		}
	})
	if err != nil {
		return err
	}
	defer control.Unsubscribe(messages)
	<-ctx.Done()
	return context.Cause(ctx)
}

func (k *resultServer) work(ctx context.Context, queue <-chan *nats.Msg, handle func(context.Context, *nats.Msg) error, trouble string) {
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-queue:
			k.attempt(ctx, attemptTimeout, trouble, func(ctx context.Context) error { return handle(ctx, msg) })
		}
	}
}

// attempt calls f if the resultServer is ready, and logs the trouble if it fails.
func (k *resultServer) attempt(ctx context.Context, within time.Duration, trouble string, f func(context.Context) error) {
	if !k.leads() || k.ready() != nil {
		return
	}
	try, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	if err := f(try); err != nil && !errors.Is(err, errSuperseded) && ctx.Err() == nil && k.leads() {
		k.warn(trouble, err)
	}
}

// keep stores an outbox's value, if it is from a current worker of the submission whose subject it came on.
func (k *resultServer) keep(ctx context.Context, msg *nats.Msg) error {
	letter, err := control.Decode[control.OutboxMessage](msg.Data)
	if err != nil {
		return err
	}
	if msg.Subject != letter.From.Submission.KeepSubject() {
		return fmt.Errorf("a value from %v came on %s", letter.From, msg.Subject)
	}
	err = k.store.Append(ctx, &letter, store.OutboxBound, func() error {
		if err := k.ready(); err != nil || k.master.Current(letter.From) {
			return err
		}
		return errSuperseded
	})
	if err != nil {
		return err
	}
	return letter.ConfirmKept(k.conn)
}

// answer replies to a query for results.
func (k *resultServer) answer(ctx context.Context, msg *nats.Msg) error {
	if !strings.HasPrefix(msg.Reply, nats.InboxPrefix) {
		return nil
	}
	q, err := control.Decode[control.Query](msg.Data)
	asked := cmp.Or(string(q.ID), q.Name)
	if err != nil || !spec.ValidName(asked) {
		return control.Publish(k.conn, msg.Reply, control.Answer{Refusal: "the query names no topology; " + spec.NameRule})
	}
	r, err := k.remembered(ctx, q)
	if r == nil && err == nil {
		r, err = k.store.FindResults(ctx, q)
	}
	if errors.Is(err, store.ErrNotFound) {
		refusal := fmt.Sprintf("there are no results of %q; they are kept for up to %d days after a topology's end", asked, store.ResultsLifetime/(24*time.Hour))
		return control.Publish(k.conn, msg.Reply, control.Answer{Refusal: refusal})
	} else if err != nil {
		return err
	}
	return control.Publish(k.conn, msg.Reply, control.Answer{Results: r})
}

// remembered returns the results of a submission that nimbus remembers, or nil.
func (k *resultServer) remembered(ctx context.Context, q control.Query) (*control.Results, error) {
	r, err := k.master.Results(q)
	if r == nil || err != nil {
		return nil, err
	}
	r.Values, err = k.store.Span(ctx, r.Status.ID)
	return r, err
}

// archiveResults stores the results of submissions that have begun or ended, and now and then deletes old ones.
func (k *resultServer) archiveResults(ctx context.Context) {
	archived := map[control.ID]bool{} // whether each had ended by then
	for swept := time.Now(); wait.For(ctx, period); {
		remembered := k.master.Remembered()
		maps.DeleteFunc(archived, func(id control.ID, ended bool) bool {
			now, known := remembered[id]
			return !known || now != ended
		})
		for id, ended := range remembered {
			if _, done := archived[id]; done || ctx.Err() != nil {
				continue
			}
			k.attempt(ctx, attemptTimeout, "the results of a topology could not be archived", func(ctx context.Context) error {
				err := k.archive(ctx, id)
				if err == nil {
					archived[id] = ended
				}
				return err
			})
		}
		if time.Since(swept) >= sweepPeriod {
			swept = time.Now()
			k.attempt(ctx, time.Minute, "old results were not deleted", k.sweepResults)
		}
	}
}

func (k *resultServer) archive(ctx context.Context, id control.ID) error {
	r, err := k.remembered(ctx, control.Query{ID: id})
	if r == nil || err != nil {
		return err
	}
	return k.store.FileResults(ctx, r)
}

// sweepResults runs between two rounds of archiving, so all that it finds was submitted before it began.
func (k *resultServer) sweepResults(ctx context.Context) error {
	remembered := k.master.Remembered()
	deleted, err := k.store.SweepResults(ctx, func(id control.ID) bool { _, known := remembered[id]; return known }, time.Now())
	if len(deleted) > 0 {
		k.log.Info("deleted the results of old topologies", "count", len(deleted))
	}
	return err
}
