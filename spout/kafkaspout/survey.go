package kafkaspout

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale-stream/gale/connector"
	"github.com/gale-stream/gale/internal/wire/kafkadial"
)

const surveyEvery = 500 * time.Millisecond

// survey is how a topic stood. The client fetches in silence when a broker is down, so it is from
// surveys that the spout learns of that, and of new partitions.
type survey struct {
	topic kafkadial.Topic // zero if unknown
	// ends and probes are of the partitions that answered.
	ends   map[int32]int64
	probes map[int32]*probe
	err    error
}

// surveyor takes surveys on a goroutine of its own, so that a broker which is down does not hold up
// the records of the others.
type surveyor struct {
	client *kgo.Client
	admin  *kadm.Client
	topic  string

	orders  chan map[int32]int64
	surveys chan survey
	cancel  context.CancelFunc
	done    chan struct{}
}

// startSurveyor begins the first survey.
func startSurveyor(ctx context.Context, client *kgo.Client, topic string) *surveyor {
	s := &surveyor{
		client: client, admin: kadm.NewClient(client), topic: topic,
		orders: make(chan map[int32]int64, 1), surveys: make(chan survey, 1), done: make(chan struct{}),
	}
	ctx, s.cancel = context.WithCancel(ctx)
	go s.run(ctx)
	return s
}

func (s *surveyor) run(ctx context.Context) {
	defer close(s.done)
	var stalled map[int32]int64
	for {
		s.surveys <- s.take(ctx, stalled)
		select {
		case stalled = <-s.orders:
		case <-ctx.Done():
			return
		}
		if !connector.Sleep(ctx, surveyEvery) {
			return
		}
	}
}

// next orders another survey, which probes the partitions at the given offsets. It must be called once after
// each survey that latest returns.
func (s *surveyor) next(stalled map[int32]int64) { s.orders <- stalled }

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

func (s *surveyor) take(ctx context.Context, stalled map[int32]int64) (found survey) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if found.topic, found.err = kafkadial.Describe(ctx, s.client, s.topic); found.err == nil {
		found.ends, found.err = listed(s.admin.ListEndOffsets(ctx, s.topic))
		found.probes = s.probeAll(ctx, found.topic, stalled)
	}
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
