package kafkasink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gale-stream/gale/connector"
)

// progress says how far a writer has come: through all earlier epochs, and so many items of this one.
//
// Kafka keeps it as the metadata of an offset, since nothing else but records can be part of a
// transaction. The offset is 0, of the topic's first partition, in a group that has no members.
type progress struct {
	epoch uint64
	items int
}

// progressFormat is stored in users' clusters.
const progressFormat = "epoch %d, items %d"

func (g progress) covers(epoch uint64, index int) bool {
	return epoch < g.epoch || epoch == g.epoch && index < g.items
}

// load reads the producer's progress, which is zero if none is stored.
func (g *progress) load(ctx context.Context, p *producer) error {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = p.id, true
	request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: p.topic, Partitions: []int32{0}}}
	var stored *string
	err := whileUnsettled(ctx, func() error {
		response, err := request.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		if response.ErrorCode != 0 {
			return kerr.ErrorForCode(response.ErrorCode)
		}
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return errNoAnswer
		}
		stored = response.Topics[0].Partitions[0].Metadata
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}
	if stored == nil || *stored == "" {
		return nil
	}
	if _, err := fmt.Sscanf(*stored, progressFormat, &g.epoch, &g.items); err != nil {
		return fmt.Errorf("it holds %.100q, which the sink did not write: %w", *stored, err)
	}
	return nil
}

// store adds the progress to a session's transaction. That fails if the session has ended since the transaction
// began, as when the client has renewed it by itself, which drops the records so far.
func (g progress) store(ctx context.Context, p *producer, s session) error {
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.Group, add.ProducerID, add.ProducerEpoch = p.id, p.id, s.producerID, s.epoch
	if err := whileUnsettled(ctx, func() error {
		response, err := add.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	}); err != nil {
		return err
	}

	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Metadata = new(fmt.Sprintf(progressFormat, g.epoch, g.items))
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch = p.id, p.id, s.producerID, s.epoch
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}
	return whileUnsettled(ctx, func() error {
		response, err := commit.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return errNoAnswer
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
}

var errNoAnswer = errors.New("the broker's reply leaves the topic out")

// whileUnsettled repeats a request for as long as the brokers are still finishing the transaction before.
func whileUnsettled(ctx context.Context, request func() error) error {
	for {
		err := request()
		if !errors.Is(err, kerr.ConcurrentTransactions) && !errors.Is(err, kerr.UnstableOffsetCommit) {
			return err
		}
		if !connector.Sleep(ctx, 20*time.Millisecond) {
			return err
		}
	}
}
