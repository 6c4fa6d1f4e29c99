// Package kafkadial makes the clients of the Kafka connectors, and tells an outage from a refusal.
package kafkadial

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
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

// IsRefusal reports whether err is one that waiting will not mend, such as a wrong password.
func IsRefusal(err error) bool {
	if e, ok := errors.AsType[*kerr.Error](err); ok {
		return !e.Retriable
	}
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return certificate || notTLS
}
