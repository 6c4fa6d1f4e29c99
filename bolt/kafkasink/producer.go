package kafkasink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/wire/kafkadial"
)

// producer writes the epochs of one writer. After any error it must be closed, and not used again.
type producer struct {
	client *kgo.Client
	// id is both the transactional id and the group that holds the progress.
	id, topic string
	// written is the progress that has committed.
	written progress
	open    *transaction
}

// transaction is one whose records are all with the brokers.
type transaction struct {
	session session
	reaches progress
}

// session is what Kafka knows a producer by. It refuses a session once a later one has the same transactional id.
type session struct {
	producerID int64
	epoch      int16
}

// producerOptions adds what a producer needs to the user's options, from which sample was made.
func producerOptions(users []kgo.Opt, sample *kgo.Client) []kgo.Opt {
	// franz-go commits a transaction's offsets only for members of a group, so [progress.store] sends those
	// requests itself. This cap makes the client keep to the same protocol of transactions, the one before KIP-890.
	allowed, _ := sample.OptValue(kgo.MaxVersions).(*kversion.Versions)
	if allowed == nil {
		allowed = kversion.Stable()
	}
	versions := new(kversion.Versions)
	allowed.EachMaxKeyVersion(func(key, version int16) {
		if key == kmsg.TxnOffsetCommit.Int16() {
			version = min(version, 4)
		}
		versions.SetMaxKeyVersion(key, version)
	})
	return slices.Concat(users, []kgo.Opt{
		kgo.MaxVersions(versions), kgo.ManualFlushing(), kgo.MaxBufferedRecords(largestBudget / overhead), kgo.MaxBufferedBytes(0),
	})
}

// takeOver fences any earlier producer of the id and ends its transaction. Only then is the progress final.
func (p *producer) takeOver(ctx context.Context) error {
	if _, err := kafkadial.Describe(ctx, p.client, p.topic); err != nil {
		return err
	}
	if _, _, err := p.client.ProducerID(ctx); err != nil {
		return fmt.Errorf("claiming the transactional id: %w", err)
	}
	if err := p.written.load(ctx, p); err != nil {
		return fmt.Errorf("reading the progress from the group: %w", err)
	}
	return nil
}

// stage begins a transaction and produces the items in it. It settles those that are refused, and returns
// their number. If all are, no transaction is left open.
func (p *producer) stage(ctx context.Context, key connector.Key, items []item) (refused int, err error) {
	t := &transaction{reaches: progress{epoch: key.Epoch, items: items[len(items)-1].Index + 1}}
	if t.session.producerID, t.session.epoch, err = p.client.ProducerID(ctx); err != nil {
		return 0, err
	}
	if err := p.client.BeginTransaction(); err != nil {
		return 0, err
	}
	deliveries := make([]*delivery, len(items))
	for i := range items {
		deliveries[i] = &delivery{item: &items[i]}
	}
	if err := p.deliver(ctx, key, deliveries); err != nil {
		return 0, err
	}
	deliveries = slices.DeleteFunc(deliveries, func(d *delivery) bool { return d.item.Refused != nil })
	refused = len(items) - len(deliveries)
	switch {
	case len(deliveries) == 0:
		return refused, p.client.EndTransaction(ctx, kgo.TryAbort)
	case !inOrder(deliveries):
		return refused, errors.New("a record was refused at first, and a later record with the same key has overtaken it")
	}
	p.open = t
	return refused, nil
}

// commit ends the open transaction, if there is one.
func (p *producer) commit(ctx context.Context) error {
	t := p.open
	if t == nil {
		return nil
	}
	if err := t.reaches.store(ctx, p, t.session); err != nil {
		return fmt.Errorf("storing the progress in the group: %w", err)
	}
	if err := p.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	p.written, p.open = t.reaches, nil
	return nil
}

// delivery is an item with the outcome of the latest try at producing it.
type delivery struct {
	item   *item
	record *kgo.Record
	err    error
	tries  int
}

// deliver produces each item, or finds that it is refused on its own.
//
// A broker refuses a batch for one bad record, or for its size. The client then fails all that follows in
// that partition too, so the failed ones can be sent again in halves, and still in order.
func (p *producer) deliver(ctx context.Context, key connector.Key, deliveries []*delivery) error {
	if err := p.send(ctx, key, deliveries); err != nil {
		return err
	}
	var failed []*delivery
	for _, d := range deliveries {
		switch {
		case d.err == nil:
		case !blamesRecord(d.err):
			return d.err
		case len(deliveries) == 1:
			d.item.Refused = d.err
		default:
			failed = append(failed, d)
		}
	}
	for half := range slices.Chunk(failed, max(1, (len(failed)+1)/2)) {
		if err := p.deliver(ctx, key, half); err != nil {
			return err
		}
	}
	return nil
}

// send tries each delivery once.
func (p *producer) send(ctx context.Context, key connector.Key, deliveries []*delivery) error {
	var outstanding sync.WaitGroup
	outstanding.Add(len(deliveries))
	for _, d := range deliveries {
		d.tries++
		d.record = &kgo.Record{
			Topic: p.topic, Key: d.item.Data.key, Value: d.item.Data.value,
			Headers: []kgo.RecordHeader{
				{Key: connector.LevelHeader, Value: []byte(connector.FormatLevel(d.item.Data.level))},
				{Key: connector.IDHeader, Value: []byte(key.ID(d.item.Index))},
			},
		}
		p.client.Produce(context.Background(), d.record, func(_ *kgo.Record, err error) {
			d.err = err
			outstanding.Done()
		})
	}
	if err := p.client.Flush(ctx); err != nil {
		return fmt.Errorf("no broker has answered: %w", err)
	}
	outstanding.Wait()
	return nil
}

func blamesRecord(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) || errors.Is(err, kerr.InvalidRecord)
}

// inOrder reports whether the offsets of each key rise in each partition. They may not if the client was still
// sorting records into partitions when one of its first batches was refused.
func inOrder(deliveries []*delivery) bool {
	if !slices.ContainsFunc(deliveries, func(d *delivery) bool { return d.tries > 1 }) {
		return true
	}
	type lane struct {
		partition int32
		key       string
	}
	next := map[lane]int64{}
	for _, d := range deliveries {
		l := lane{d.record.Partition, string(d.record.Key)}
		if d.record.Key != nil && d.record.Offset < next[l] {
			return false
		}
		next[l] = d.record.Offset + 1
	}
	return true
}
