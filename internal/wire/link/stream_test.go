package link

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/gale-stream/gale/internal/testing/seeded"
)

// A wire joins a sender to a receiver by two queues, which a test may tamper with.
type wire struct {
	t               require.TestingT
	sender          sender
	receiver        receiver
	frames, answers [][]byte
	want, got       [][]byte
	// sent counts frames by kind, in both directions.
	sent [kinds]int
}

var small = limits{window: 4 << 10, frame: 256}

func newWire(t require.TestingT, l limits) *wire {
	return &wire{
		t:        t,
		sender:   sender{route: route{from: 0, fromIncarnation: 3, toIncarnation: 5}, limits: l},
		receiver: receiver{route: route{from: 1, fromIncarnation: 5, toIncarnation: 3}},
	}
}

// message returns size bytes that differ with n and with their position.
func message(n, size int) []byte {
	msg := make([]byte, size)
	for i := range min(size, 251) {
		msg[i] = byte(n>>(8*(i%4)) + i)
	}
	for i := 251; i < size; i *= 2 {
		copy(msg[i:], msg[:i])
	}
	return msg
}

func (w *wire) push(size int) {
	msg := message(len(w.want), size)
	w.want = append(w.want, slices.Clone(msg))
	w.sender.push(msg)
	clear(msg)
}

func (w *wire) parse(frame []byte) (header, []byte) {
	h, payload, err := parseFrame(frame)
	require.NoError(w.t, err)
	return h, payload
}

func (w *wire) transmit() {
	for frame := w.sender.next(); frame != nil; frame = w.sender.next() {
		require.LessOrEqual(w.t, len(frame), w.sender.limits.frame)
		w.sent[frame[2]]++
		w.frames = append(w.frames, slices.Clone(frame))
		w.sender.returned()
	}
}

func (w *wire) receive(n int) {
	for ; n > 0 && len(w.frames) > 0; n-- {
		h, payload := w.parse(w.frames[0])
		w.frames = w.frames[1:]
		answer, err := w.receiver.accept(h, payload, func(msg []byte) { w.got = append(w.got, append([]byte{}, msg...)) })
		require.NoError(w.t, err)
		if answer != nil {
			w.sent[answer[2]]++
			w.answers = append(w.answers, answer)
		}
	}
}

func (w *wire) hear(n int) {
	for ; n > 0 && len(w.answers) > 0; n-- {
		h, _ := w.parse(w.answers[0])
		w.answers = w.answers[1:]
		require.NoError(w.t, w.sender.answered(h))
	}
}

// flow carries frames both ways until it would take a timeout to make another.
func (w *wire) flow() {
	for w.transmit(); len(w.frames)+len(w.answers) > 0; w.transmit() {
		w.receive(len(w.frames))
		w.hear(len(w.answers))
	}
}

func (w *wire) dataFrames() int { return w.sent[kindData] + w.sent[kindDataAck] }

// tamper drops, repeats or reorders one frame of a queue.
func tamper(t *rapid.T, queue [][]byte) [][]byte {
	if len(queue) == 0 {
		return queue
	}
	place := rapid.IntRange(0, len(queue)-1)
	i, j := place.Draw(t, "i"), place.Draw(t, "j")
	switch rapid.SampledFrom([]string{"drop", "drop the rest", "repeat", "swap"}).Draw(t, "fault") {
	case "drop":
		return slices.Delete(queue, i, i+1)
	case "drop the rest":
		return queue[:i]
	case "repeat":
		return slices.Insert(queue, j, queue[i])
	}
	queue[i], queue[j] = queue[j], queue[i]
	return queue
}

func TestStreamSurvivesAnyNetwork(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWire(t, small)
		some := rapid.IntRange(1, 8)
		sizes := rapid.OneOf(rapid.IntRange(0, 300), rapid.IntRange(0, 3*small.window))
		t.Repeat(map[string]func(*rapid.T){
			"push":     func(t *rapid.T) { w.push(sizes.Draw(t, "size")) },
			"transmit": func(*rapid.T) { w.transmit() },
			"receive":  func(t *rapid.T) { w.receive(some.Draw(t, "frames")) },
			"hear":     func(t *rapid.T) { w.hear(some.Draw(t, "answers")) },
			"timeout":  func(*rapid.T) { w.sender.timeout() },
			"tamper":   func(t *rapid.T) { w.frames, w.answers = tamper(t, w.frames), tamper(t, w.answers) },
			"": func(t *rapid.T) {
				require.True(t, slices.EqualFunc(w.want[:len(w.got)], w.got, bytes.Equal))
				unacked := 0
				for b, seq := w.sender.head, w.sender.acked; seq < w.sender.fresh; b, seq = b.next, seq+1 {
					unacked += cost(b)
				}
				require.Less(t, unacked, small.window+small.frame+frameOverhead)
			},
		})

		// Once the network heals, it takes one probe to find a gap and one to get the last ack. Each
		// may follow a timeout that is excused by progress.
		w.flow()
		for range 4 {
			w.sender.timeout()
			w.flow()
		}
		require.Equal(t, w.want, w.got)
		require.Nil(t, w.sender.head)
		require.Zero(t, w.sender.inFlight)
		require.False(t, w.sender.waiting() || w.sender.ready())
	})
}

func TestMessagesCoalesceAndAcksAreFew(t *testing.T) {
	w := newWire(t, limitsFor(2))
	for range 8000 {
		w.push(1000)
	}
	w.flow()
	assert.Len(t, w.got, 8000, "the window opens with no timeout")
	assert.Equal(t, 125, w.dataFrames())
	assert.Equal(t, 125/9, w.sent[kindAck])
}

func TestGapIsMendedOnceWithNoTimeout(t *testing.T) {
	w := newWire(t, small)
	for range 8 {
		w.push(200)
	}
	w.transmit()
	w.frames = slices.Delete(w.frames, 2, 3)
	w.flow()
	assert.Equal(t, w.want, w.got)
	assert.Equal(t, 8+6, w.dataFrames())
}

func TestSlowReaderGetsNothingTwice(t *testing.T) {
	w := newWire(t, small)
	for range 100 {
		w.push(200)
	}
	for range 50 {
		w.transmit()
		w.sender.timeout()
	}
	assert.Equal(t, lastWait, w.sender.wait())
	w.flow()
	assert.Equal(t, w.want, w.got)
	assert.Equal(t, 100, w.dataFrames())
	assert.Equal(t, firstWait, w.sender.wait())
}

func TestFrameBeingPublishedIsNotRecycled(t *testing.T) {
	w := newWire(t, small)
	w.push(100)
	frame := w.sender.next()
	before := slices.Clone(frame)
	require.NoError(t, w.sender.answered(header{route: w.receiver.route, kind: kindAck, seq: 1}))
	w.push(100)
	assert.Equal(t, before, frame)
}

func TestOtherIncarnationsAreIgnored(t *testing.T) {
	for _, other := range []route{{fromIncarnation: 2, toIncarnation: 5}, {fromIncarnation: 4, toIncarnation: 5}, {fromIncarnation: 3, toIncarnation: 4}} {
		w := newWire(t, small)
		w.sender.route = other
		w.push(1)
		w.flow()
		w.sender.timeout()
		w.flow()
		assert.Empty(t, w.got)
		require.NoError(t, w.sender.answered(header{route: w.receiver.route, kind: kindAck, seq: 1}))
		assert.True(t, w.sender.waiting())
	}
}

func TestBadFramesHaveNoEffect(t *testing.T) {
	w := newWire(t, small)
	overLimit := binary.AppendUvarint([]byte{1, 'a'}, MaxMessage+1)
	for _, payload := range [][]byte{overLimit, {1, 'a', 0x80}} {
		_, err := w.receiver.accept(header{route: w.sender.route}, payload, func([]byte) { t.Error("delivered") })
		assert.ErrorIs(t, err, errLength)
	}
	assert.ErrorIs(t, w.sender.answered(header{route: w.receiver.route, kind: kindAck, seq: 1}), errUnsent)

	w.push(10)
	w.flow()
	assert.Equal(t, w.want, w.got)
}

func TestAllPeersTogetherStayUnderTheLimitOfNATS(t *testing.T) {
	for peers := 1; peers <= MaxPeers; peers++ {
		l := limitsFor(peers)
		require.Less(t, peers*(l.window+l.frame), 48<<20)
	}
}

// FuzzFrames gives two frames to both ends of a stream.
func FuzzFrames(f *testing.F) {
	w := newWire(f, small)
	w.push(300)
	w.push(0)
	w.transmit()
	f.Add(w.frames[0], w.frames[1])
	f.Add(header{route: w.sender.route, kind: kindProbe, seq: 1}.frame(), header{route: w.receiver.route, kind: kindGap, seq: 1}.frame())
	f.Fuzz(func(t *testing.T, first, second []byte) {
		w := newWire(t, small)
		w.push(300)
		w.transmit()
		delivered := 0
		for _, frame := range [][]byte{first, second} {
			h, payload, err := parseFrame(frame)
			if err != nil {
				continue
			}
			require.Equal(t, frame, append(h.frame(), payload...))
			receiverBefore, senderBefore := w.receiver, w.sender
			if h.kind.isAnswer() {
				err = w.sender.answered(h)
			} else {
				_, err = w.receiver.accept(h, payload, func(msg []byte) { delivered += 1 + len(msg) })
			}
			if err != nil {
				require.True(t, receiverBefore == w.receiver && senderBefore == w.sender)
			}
			w.transmit()
		}
		require.LessOrEqual(t, delivered, len(first)+len(second))
	})
}
