package kafkaspout

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const surveyEvery = 500 * time.Millisecond

// survey is how a topic stood. The client fetches in silence when a broker is down, so it is from
// surveys that the spout learns of that, and of new partitions.
type survey struct {
	partitions int32           // 0 if unknown
	ends       map[int32]int64 // of the partitions that answered
	err        error
}

// surveyor takes surveys on a goroutine of its own, so that a broker which is down does not hold up
// the records of the others.
type surveyor struct {
	surveys chan survey
	cancel  context.CancelFunc
	done    chan struct{}
}

func startSurveyor(ctx context.Context, admin *kadm.Client, topic string) *surveyor {
	s := &surveyor{surveys: make(chan survey), done: make(chan struct{})}
	ctx, s.cancel = context.WithCancel(ctx)
	go func() {
		defer close(s.done)
		for ctx.Err() == nil {
			select {
			case s.surveys <- take(ctx, admin, topic):
			case <-ctx.Done():
			}
			select {
			case <-time.After(surveyEvery):
			case <-ctx.Done():
			}
		}
	}()
	return s
}

// latest returns a survey that it has not returned before, if there is one or wait is set.
func (s *surveyor) latest(ctx context.Context, wait bool) (survey, bool) {
	select {
	case found := <-s.surveys:
		return found, true
	default:
	}
	if wait {
		select {
		case found := <-s.surveys:
			return found, true
		case <-ctx.Done():
		}
	}
	return survey{}, false
}

func (s *surveyor) stop() {
	s.cancel()
	<-s.done
}

func take(ctx context.Context, admin *kadm.Client, topic string) survey {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	topics, err := admin.ListTopics(ctx, topic)
	if err = cmp.Or(err, topics[topic].Err); err != nil {
		return survey{err: err}
	}
	found := survey{partitions: int32(len(topics[topic].Partitions))}
	found.ends, found.err = listed(admin.ListCommittedOffsets(ctx, topic))
	return found
}

// listed returns the offsets of one topic's partitions, and the error of any that gave none.
func listed(list kadm.ListedOffsets, err error) (map[int32]int64, error) {
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		err = shards.Errs[0].Err
	}
	offsets := map[int32]int64{}
	list.Each(func(o kadm.ListedOffset) {
		if err = cmp.Or(err, o.Err); o.Err == nil {
			offsets[o.Partition] = o.Offset
		}
	})
	return offsets, err
}
