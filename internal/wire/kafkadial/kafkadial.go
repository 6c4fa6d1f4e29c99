// Package kafkadial makes the clients of the Kafka connectors, looks up their topics, and tells an outage
// from a refusal.
package kafkadial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// NewClient returns a client, which connects when it is used. Later options override earlier ones.
func NewClient(brokers []string, options ...[]kgo.Opt) (*kgo.Client, error) {
	if len(brokers) == 0 {
		return nil, errors.New("there is no Kafka broker to connect to; set Brokers")
	}
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(brokers...), kgo.ClientID("gale")}, slices.Concat(options...)...)...)
	if err != nil {
		return nil, fmt.Errorf("the Kafka client's options: %w", err)
	}
	return client, nil
}

// Topic is what a broker knows of a topic.
type Topic struct {
	// ID differs for a topic that is made anew under the same name. It is zero before Kafka 2.8.
	ID [16]byte
	// Leaders holds the leading broker of each partition.
	Leaders map[int32]int32
}

// Describe asks a broker about a topic. Unlike kadm, it never answers from the client's cache.
func Describe(ctx context.Context, client *kgo.Client, name string) (Topic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	request.AllowAutoTopicCreation = client.OptValue(kgo.AllowAutoTopicCreation) == true
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return Topic{}, err
	}
	if len(response.Topics) == 0 {
		return Topic{}, kerr.UnknownTopicOrPartition
	}
	found := response.Topics[0]
	if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
		return Topic{}, err
	}
	topic := Topic{ID: found.TopicID, Leaders: map[int32]int32{}}
	for _, p := range found.Partitions {
		topic.Leaders[p.Partition] = p.Leader
	}
	return topic, nil
}

// IsRefusal reports whether err is one that waiting will not mend, such as a wrong password.
func IsRefusal(err error) bool {
	if e, ok := errors.AsType[*kerr.Error](err); ok {
		return !e.Retriable
	}
	// This is how crypto/tls reports the peer's alert, as for a missing client certificate.
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "remote error" {
		return true
	}
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return certificate || notTLS
}
