package engine_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// liveLog is a source at a fixed rate, whose records take time to decode.
type liveLog struct {
	count int
	// The spout starts so far behind, and a record can be read only once it is transit old.
	every, behind, transit, decode time.Duration
	// decoded is told of each record that is not shed first, and committed of each position.
	decoded   *journal[int]
	committed *journal[int64]

	next  int
	began time.Time
}

func (s liveLog) spout() *liveLog { return &s }

func (s *liveLog) Resume(context.Context, spout.Positions) error {
	s.began = time.Now().Add(-s.behind)
	return nil
}

func (s *liveLog) Commit(_ context.Context, through spout.Positions) error {
	s.committed.add(through["log"])
	return nil
}

func (s *liveLog) Next(c *spout.Call[int]) error {
	if s.next == s.count {
		return io.EOF
	}
	arrival := func() time.Time { return s.began.Add(time.Duration(s.next) * s.every) }
	time.Sleep(time.Until(arrival().Add(s.transit)))
	for more := true; more && s.next < s.count && time.Since(arrival()) >= s.transit; s.next++ {
		at, timing := spout.Position{Partition: "log", Offset: int64(s.next)}, spout.Timing{Arrival: arrival()}
		if more = c.Shed(at, timing); !more {
			time.Sleep(s.decode)
			s.decoded.add(s.next)
			c.EmitAt(s.next, at, timing)
		}
	}
	return nil
}

// play runs the log into a bolt whose calls take so long, and checks that each record is accounted for.
func (s liveLog) play(t *testing.T, call time.Duration, more func(*topology.Builder, topology.Stream[int])) (l outcome.Ledger, decoded []int) {
	s.decoded, s.committed = new(journal[int]), new(journal[int64])
	end := cluster{}.start(t, func(b *topology.Builder) {
		b.Set(topology.Workers(1))
		in := topology.AddSpout(b, "in", s.spout, topology.Live(), topology.Deadline(50*ms))
		topology.AddBolt(b, "work", in.Shuffle(), taking(call))
		if more != nil {
			more(b, in)
		}
	}).finish()
	l = end.Ledger
	require.Equal(t, uint64(s.count), l.Emitted)
	assert.Equal(t, l.Emitted, l.Complete+l.Expired+l.Shed)
	assert.Equal(t, l.Emitted, end.Tally.Roots)
	assert.InDelta(t, l.Expired+l.Shed, end.Tally.Shortfall, 1e-6, "each record that was skipped lowers the level")
	commits := s.committed.all()
	require.NotEmpty(t, commits)
	assert.Equal(t, int64(s.count), commits[len(commits)-1])
	return l, s.decoded.all()
}

func TestASpoutThatIsBehindCatchesUpWithoutDecoding(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		// It decodes no faster than its source sends, so only skipping gains anything.
		l, decoded := liveLog{count: 60_500, every: ms, behind: time.Minute, decode: ms}.play(t, ms/10, nil)
		assert.GreaterOrEqual(t, l.Complete, uint64(500), "%+v", l)
		assert.Less(t, len(decoded), 600)
	})
}

func TestASpoutThatCannotDecodeAllGoesOnWithWhatItCan(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		l, decoded := liveLog{count: 10_000, every: ms / 10, decode: ms}.play(t, ms/10, nil)
		assert.Greater(t, l.Complete, uint64(850), "it can decode 1,000: %+v", l)
		assert.Less(t, len(decoded), 1100)
	})
}

func TestUnderOverloadLittleIsDecodedInVain(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		l, decoded := liveLog{count: 20_000, every: ms / 10}.play(t, ms, nil)
		assert.Greater(t, l.Complete, uint64(1900), "the bolt can do 2,000: %+v", l)
		assert.Less(t, len(decoded), 7000)
	})
}

func TestRecordsThatComeOldAreNotAllShedOnceThereIsOverload(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		l, _ := liveLog{count: 6000, every: ms / 3, transit: 20 * ms}.play(t, ms, nil)
		assert.Greater(t, l.Complete, uint64(1500), "the bolt can do 2,000: %+v", l)
	})
}

func TestARecordIsDecodedIfItsValueIsNeededOnceItIsShed(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		var missed journal[int]
		l, decoded := liveLog{count: 200, every: ms, behind: time.Minute}.play(t, 0, func(b *topology.Builder, in topology.Stream[int]) {
			topology.AddSink(b, "missed", topology.Missed(in).Shuffle(), bolt.Each(func(r spout.Root[int]) error {
				missed.add(r.Value)
				return nil
			}))
		})
		assert.Equal(t, uint64(200), l.Shed)
		assert.Equal(t, numbers(200), decoded)
		assert.ElementsMatch(t, decoded, missed.all())
	})
}
