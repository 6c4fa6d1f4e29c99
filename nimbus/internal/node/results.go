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
	// lanes is how many letters, each of another submission, are stored at once.
	lanes = 8
	// laneLength is how many messages wait in one. More are dropped, and their senders repeat them.
	laneLength = 64
	// keepAttempt bounds the work on one message.
	keepAttempt = 3 * time.Second
)

var (
	errSuperseded = errors.New("the worker has been given up")
	errCarrying   = errors.New("the first node's store is still being copied to the others")
)

// keeper keeps the results of submissions in the store, while its node leads. It gives no answer when
// it cannot serve, so that the sender asks again.
type keeper struct {
	*Daemon
	// term is the latest in which the node has led, and applied all that earlier leaders committed.
	term atomic.Uint64
}

// ready returns an error unless the node leads, and both its state and the store lack nothing.
func (k *keeper) ready() error {
	if k.meshed() && !k.carried.Load() {
		return errCarrying
	}
	r := k.raft.Load()
	term := r.CurrentTerm()
	if term == k.term.Load() {
		return r.VerifyLeader().Error()
	}
	if err := r.Barrier(keepAttempt).Error(); err != nil {
		return err
	}
	k.term.Store(term)
	return nil
}

// serve takes workers' letters and clients' queries, and returns why it has stopped.
func (k *keeper) serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer cancel()
	newLane := func(handle func(context.Context, *nats.Msg) error, trouble string) chan *nats.Msg {
		lane := make(chan *nats.Msg, laneLength)
		serving.Go(func() { k.work(ctx, lane, handle, trouble) })
		return lane
	}

	queries, err := k.conn.ChanSubscribe(control.ResultsSubject, newLane(k.answer, "results could not be read from the store"))
	if err != nil {
		return err
	}
	defer control.Unsubscribe(queries)
	// A submission's letters share a lane, or they would contend for the next place in its log.
	var byHash [lanes]chan *nats.Msg
	for i := range byHash {
		byHash[i] = newLane(k.keep, "a value of an outbox could not be stored, and its worker waits")
	}
	letters, err := k.conn.Subscribe(control.ID("*").KeepSubject(), func(msg *nats.Msg) {
		select {
		case byHash[crc32.ChecksumIEEE([]byte(msg.Subject))%lanes] <- msg:
		default:
		}
	})
	if err != nil {
		return err
	}
	defer control.Unsubscribe(letters)
	<-ctx.Done()
	return context.Cause(ctx)
}

func (k *keeper) work(ctx context.Context, lane <-chan *nats.Msg, handle func(context.Context, *nats.Msg) error, trouble string) {
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-lane:
			k.attempt(ctx, keepAttempt, trouble, func(ctx context.Context) error { return handle(ctx, msg) })
		}
	}
}

// attempt calls f if the keeper is ready, and logs the trouble if it fails.
func (k *keeper) attempt(ctx context.Context, within time.Duration, trouble string, f func(context.Context) error) {
	if !k.leads() || k.ready() != nil {
		return
	}
	try, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	if err := f(try); err != nil && !errors.Is(err, errSuperseded) && ctx.Err() == nil && k.leads() {
		k.note(trouble, err)
	}
}

// keep stores a letter, if it is from a current worker of the submission whose subject it came on.
func (k *keeper) keep(ctx context.Context, msg *nats.Msg) error {
	letter, err := control.Decode[control.OutboxMessage](msg.Data)
	if err != nil {
		return err
	}
	if msg.Subject != letter.From.Submission.KeepSubject() {
		return fmt.Errorf("a letter of %v came on %s", letter.From, msg.Subject)
	}
	err = k.store.Append(ctx, &letter, store.OutboxBound, func() error {
		if err := k.ready(); err != nil || k.node.Current(letter.From) {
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
func (k *keeper) answer(ctx context.Context, msg *nats.Msg) error {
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
func (k *keeper) remembered(ctx context.Context, q control.Query) (*control.Results, error) {
	r, err := k.node.Results(q)
	if r == nil || err != nil {
		return nil, err
	}
	r.Values, err = k.store.Span(ctx, r.Status.ID)
	return r, err
}

// tend files the results of submissions that have begun or ended, and now and then deletes old ones.
func (k *keeper) tend(ctx context.Context) {
	filed := map[control.ID]bool{} // whether each had ended by then
	for swept := time.Now(); wait.For(ctx, period); {
		remembered := k.node.Remembered()
		maps.DeleteFunc(filed, func(id control.ID, ended bool) bool {
			now, known := remembered[id]
			return !known || now != ended
		})
		for id, ended := range remembered {
			if _, done := filed[id]; done || ctx.Err() != nil {
				continue
			}
			k.attempt(ctx, keepAttempt, "the results of a topology could not be filed", func(ctx context.Context) error {
				err := k.file(ctx, id)
				if err == nil {
					filed[id] = ended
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

func (k *keeper) file(ctx context.Context, id control.ID) error {
	r, err := k.remembered(ctx, control.Query{ID: id})
	if r == nil || err != nil {
		return err
	}
	return k.store.FileResults(ctx, r)
}

// sweepResults runs between two rounds of filing, so all that it finds was submitted before it began.
func (k *keeper) sweepResults(ctx context.Context) error {
	remembered := k.node.Remembered()
	deleted, err := k.store.SweepResults(ctx, func(id control.ID) bool { _, known := remembered[id]; return known }, time.Now())
	if len(deleted) > 0 {
		k.log.Info("deleted the results of old topologies", "count", len(deleted))
	}
	return err
}
