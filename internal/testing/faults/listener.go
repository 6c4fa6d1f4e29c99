package faults

import (
	"context"
	"fmt"
	"hash/crc32"
	"sync/atomic"

	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/spout"
)

// listener is a subscriber that gets its events at a port of its machine, which the version before it may hold.
type listener struct {
	*subscriber
	address           string
	listened, listens atomic.Bool
}

func (l *listener) Open(ctx context.Context, t spout.Task) error {
	const firstPort, pipelines, tasks = 20_000, 1000, 8
	l.address = fmt.Sprintf("127.0.0.1:%d", firstPort+int(crc32.ChecksumIEEE([]byte(t.Component))%pipelines)*tasks+t.Index)
	return l.subscriber.Open(ctx, t)
}

func (l *listener) Listen(context.Context) (stop func(), err error) {
	port, err := l.process.Listen(l.address)
	if err != nil {
		return nil, err
	}
	l.listened.Store(true)
	if l.listens.Swap(true) {
		l.wrong("the spout of partition %d is told to listen twice", l.partition)
	}
	return func() {
		l.listens.Store(false)
		_ = port.Close() // a dead process's is closed already
	}, nil
}

func (l *listener) Next(c *spout.Call[ID]) error {
	switch {
	case !l.listened.Load():
		l.wrong("the spout of partition %d is read before it listens", l.partition)
	case !l.listens.Load():
		wait.For(c.Context(), l.nextBurst())
		return nil
	}
	return l.subscriber.Next(c)
}

func (l *listener) Close() error {
	if l.listens.Load() && l.process.Alive() {
		l.wrong("the spout of partition %d is closed while it listens", l.partition)
	}
	return nil
}
