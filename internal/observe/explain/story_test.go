package explain_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/observe/explain"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/observe/story"
	"github.com/gale-stream/gale/internal/observe/trace"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/outcome"
)

func TestAStoryShowsEachRootWithWhatIsKnownOfIt(t *testing.T) {
	const milli = time.Millisecond
	shop := spec.Spec{Name: "shop", Components: []spec.Component{{Name: "orders"}, {Name: "price"}, {Name: "store"}}}
	late := trace.Trace{At: time.Unix(100, 0), Outcome: outcome.Late, Latency: 64 * milli, Deadline: 50 * milli, Blamed: 1}
	traced := late
	traced.Hops = []trace.Hop{
		{}, {Component: 1, Keeper: 1, Wait: 2 * milli, Run: 57 * milli, Budget: 40 * milli},
		{Component: 2, Keeper: 2, Worker: 1, Transit: milli, Run: 4 * milli, Budget: 3 * milli},
	}
	tell := func(records ...story.Record) string {
		s := explain.Story{Name: "shop", ID: "order-4711", Roots: explain.Named(&shop, &stats.Snapshot{}, "run", records)}
		return s.Text(time.Unix(112, 0))
	}
	assert.Equal(t, `Root "order-4711" of shop, from the spout orders:

late after 64 ms, with a deadline of 50 ms, 12s ago
It was late because price is slow: its call took 57 ms against a budget of 40 ms.
Component  Worker  Transit  Wait    Run  Budget  Timeline
orders          0        -     -      -       -                           |
price           0        -  2 ms  57 ms   40 ms  .########################|#####
store           1     1 ms     -   4 ms    3 ms                           |     ##

~ transit   . waiting   # execution   | deadline
`, tell(story.Record{Trace: traced, Level: 1}))

	twice := tell(story.Record{Trace: late, Level: 0.5, Admission: milli, Queued: 2 * milli, Longest: 57 * milli, Slowest: 1}, story.Record{Trace: traced})
	assert.Contains(t, twice, `2 roots of shop had the id "order-4711".`)
	assert.Contains(t, twice, "Its level was 50%.\nIt was not followed, so it has no waterfall. It waited 1 ms to be admitted. "+
		"Its longest wait or call took 57 ms, and was due to price. In all, it spent 2 ms in queues.\n")
}

func TestAnUnknownIdIsToldWhatIsKept(t *testing.T) {
	text := explain.NoStory("shop", "a\x1b[2J", story.Gaps{MissesFrom: time.Unix(0, 0).UTC(), Dropped: 1200})
	assert.Contains(t, text, `shop has no record of a root with the id "a\x1b[2J". Nimbus keeps`)
	assert.Contains(t, text, "Misses go back to 1970-01-01T00:00:00Z. 1,200 records came too fast")
}
