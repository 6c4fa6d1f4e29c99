package link

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOrderUnderLoad(t *testing.T) {
	const peers, count = 3, 400
	r := newRig(t, peers, false)
	sizes := []int{1, 30, 30, 30, 1000, 1000, 20_000, maxFrame - headerSize - 3, maxFrame, 150_000}
	random := rand.New(rand.NewPCG(1, 2))
	var want [lanes][][]byte
	for l := range lanes {
		for i := range count {
			msg := message(i, sizes[random.IntN(len(sizes))]/(1+9*int(l))+1)
			msg[0] = byte(l)
			want[l] = append(want[l], msg)
		}
	}

	var meshes [peers]*Mesh
	var delivered atomic.Int64
	for self := range peers {
		var next [peers][lanes]int // with no lock, so the race detector sees calls that overlap
		meshes[self] = r.open(self)
		require.NoError(t, meshes[self].Listen(func(from int, msg []byte) {
			n := &next[from][msg[0]]
			assert.True(t, bytes.Equal(want[msg[0]][*n], msg), "message %d from %d to %d", *n, from, self)
			*n++
			delivered.Add(1)
		}))
	}
	var senders sync.WaitGroup
	for _, m := range meshes {
		for l := range lanes {
			senders.Go(func() {
				for _, msg := range want[l] {
					for to := range peers {
						m.send(to, l, msg, (*outbound).wake)
					}
				}
			})
		}
	}
	senders.Wait()
	eventually(t, func() bool { return delivered.Load() == peers*peers*int64(lanes)*count })
}

func TestSmallestAndLargestMessages(t *testing.T) {
	m := newRig(t, 1, false).open(0)
	in := listen(t, m)
	want := [][]byte{{}, message(1, MaxMessage), {}}
	for _, msg := range want {
		m.Send(0, false, msg)
	}
	in.expect(t, 0, want...)
	assert.Panics(t, func() { m.Send(0, false, make([]byte, MaxMessage+1)) })
}

func TestLateListener(t *testing.T) {
	r := newRig(t, MaxPeers, false)
	sender := r.open(0)
	want := sendMany(sender, MaxPeers-1, 100, 5000, nil)
	awaitProbes(t, sender, MaxPeers-1)
	listen(t, r.open(MaxPeers-1)).expect(t, 0, want...)
	assert.Nil(t, sender.peers[1].Load(), "streams are made on first use")
}

func TestIdleMeshRunsNothing(t *testing.T) {
	r := newRig(t, 2, false)
	sender, receiver := r.open(0), r.open(1)
	in := listen(t, receiver)
	assert.Zero(t, sender.cfg.Control.Stats().OutMsgs+receiver.cfg.Control.Stats().OutMsgs)
	in.expect(t, 0, sendMany(sender, 1, 1, 10, nil)...)
	awaitIdle(t, sender, 1) // no frame, timer or work for the writer is left
}

func TestPausedReader(t *testing.T) {
	r := newRig(t, 2, true)
	sender, receiver := r.open(0), r.open(1)
	resume := make(chan struct{})
	release := sync.OnceFunc(func() { close(resume) })
	defer release()
	var data, urgent inbox
	require.NoError(t, receiver.Listen(func(from int, msg []byte) {
		if string(msg) == "urgent" {
			urgent.receive(from, msg)
			return
		}
		<-resume
		data.receive(from, msg)
	}))

	const count, size = 500, 20_000
	want := sendMany(sender, 1, count, size, nil)
	awaitProbes(t, sender, 1)
	assert.Less(t, sender.cfg.Data.Stats().OutBytes, uint64(limitsFor(2).window+2*maxFrame))

	sender.Send(1, true, []byte("urgent"))
	urgent.expect(t, 0, []byte("urgent"))

	release()
	data.expect(t, 0, want...)
	assert.Less(t, sender.cfg.Data.Stats().OutBytes, uint64(count*size+maxFrame), "frames were resent")
}

// A valve is a TCP connection whose writes wait while it is locked.
type valve struct {
	net.Conn
	sync.RWMutex
}

func (v *valve) Dial(network, address string) (_ net.Conn, err error) {
	v.Conn, err = net.Dial(network, address)
	return v, err
}

func (v *valve) Write(p []byte) (int, error) {
	v.RLock()
	defer v.RUnlock()
	return v.Conn.Write(p)
}

func TestStuckDataConnectionHoldsUpNeitherSendNorOtherLanes(t *testing.T) {
	r := newRig(t, 2, true)
	var v valve
	data, err := nats.Connect(r.server.URL(), nats.Token(token), nats.SetCustomDialer(&v), nats.NoReconnect())
	require.NoError(t, err)
	t.Cleanup(data.Close)
	sender, in := r.open(0, func(c *Config) { c.Data, c.Express = data, c.Data }), listen(t, r.open(1))

	v.Lock()
	release := sync.OnceFunc(v.Unlock)
	defer release()
	want := sendMany(sender, 1, 50, 100_000, [][]byte{[]byte("urgent"), []byte("express")})
	sender.Send(1, true, want[0])
	in.expect(t, 0, want[0])
	sender.SendExpress(1, want[1])
	in.expect(t, 0, want[:2]...)

	release()
	in.expect(t, 0, want...)
}

func TestServerRestarts(t *testing.T) {
	r := newRig(t, 2, true)
	sender := r.open(0)
	in := listen(t, r.open(1))
	var want [][]byte
	for range 3 {
		before := len(want)
		want = sendMany(sender, 1, 40, 100_000, want)
		in.await(t, 0, before+1)
		r.restart(func() { want = sendMany(sender, 1, 1000, 50, want) })
	}
	awaitIdle(t, sender, 1)
	in.expect(t, 0, want...)
}

func TestReplace(t *testing.T) {
	r := newRig(t, 2, false)
	survivor, old := r.open(0), r.open(1)
	in, oldIn := listen(t, survivor), listen(t, old)
	send := func(m *Mesh, to int, text string) []byte {
		m.Send(to, false, []byte(text))
		return []byte(text)
	}
	fromOld, toOld := send(old, 0, "from the old"), send(survivor, 1, "to the old")
	in.expect(t, 1, fromOld)
	oldIn.expect(t, 0, toOld)

	// The new process starts before the survivor has heard of it, and the old one runs on.
	fresh := r.open(1, func(c *Config) { c.Incarnation = 1 })
	freshIn := listen(t, fresh)
	early := send(fresh, 0, "from the new")
	alsoToOld := send(survivor, 1, "also to the old")
	awaitProbes(t, fresh, 0)
	in.expect(t, 1, fromOld)
	oldIn.expect(t, 0, toOld, alsoToOld)

	survivor.Replace(1, 1)
	send(old, 0, "from beyond")
	toFresh := send(survivor, 1, "to the new")
	freshIn.expect(t, 0, toFresh)

	survivor.Replace(1, 1)
	survivor.Replace(1, 0)
	freshIn.expect(t, 0, toFresh, send(survivor, 1, "still to the new"))
	awaitProbes(t, old, 0)
	in.expect(t, 1, fromOld, early)
	oldIn.expect(t, 0, toOld, alsoToOld)
}

func TestReplaceDiscardsWhatWasQueued(t *testing.T) {
	r := newRig(t, 2, false)
	survivor := r.open(0, func(c *Config) { c.Incarnation, c.Incarnations = 4, []uint64{0, 6} })
	sendMany(survivor, 1, 3, 1<<20, nil)
	in := listen(t, r.open(1, func(c *Config) { c.Incarnation, c.Incarnations = 7, []uint64{4, 7} }))
	survivor.Replace(1, 7)
	in.expect(t, 0, sendMany(survivor, 1, 2, 10, nil)...)
}

func TestReplaceAndCloseWaitForDeliveries(t *testing.T) {
	for name, stop := range map[string]func(*Mesh){"replace": func(m *Mesh) { m.Replace(0, 1) }, "close": (*Mesh).Close} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2, false)
			sender, receiver := r.open(0), r.open(1)
			var started atomic.Bool
			stopped := false // with no lock, so the race detector sees a delivery that overlaps
			require.NoError(t, receiver.Listen(func(from int, msg []byte) {
				started.Store(true)
				receiver.Send(from, true, msg)
				assert.False(t, stopped)
			}))
			sendMany(sender, 1, 100_000, 20, nil)
			eventually(t, started.Load)
			stop(receiver)
			stopped = true
			sendMany(sender, 1, 1, 20, nil)
			awaitProbes(t, sender, 1)
		})
	}
}

func TestUseAfterClose(t *testing.T) {
	m := newRig(t, 2, false).open(0)
	listen(t, m)
	assert.ErrorContains(t, m.Listen(nil), "already listening")
	m.Send(1, false, []byte("never read"))
	m.Close()
	m.Send(1, false, []byte("too late"))
	assert.Nil(t, inspect(m, 1, func(o *outbound) *buffer { return o.head }))
	assert.Zero(t, m.cfg.Data.NumSubscriptions()+m.cfg.Control.NumSubscriptions())
	assert.True(t, m.cfg.Data.IsConnected())
}

func TestForeignFramesAreDroppedWithOneLogLine(t *testing.T) {
	var log bytes.Buffer
	m := newRig(t, 1, false).open(0, func(c *Config) { c.Log = slog.New(slog.NewTextHandler(&log, nil)) })
	in := listen(t, m)
	data := func(h header) []byte { return append(h.frame(), 1, 'x') }
	for _, frame := range [][]byte{
		nil,
		bytes.Repeat([]byte("hello"), 20),
		header{}.frame(),
		header{kind: kindAck}.frame(),
		data(header{kind: kinds}),
		data(header{route: route{from: 1}}),
		data(header{route: route{lane: laneUrgent}}),
		data(header{route: route{lane: lanes}}),
		append(header{}.frame(), 0x80),
		slices.Concat(header{}.frame(), make([]byte, maxFrame)),
	} {
		require.Error(t, m.onData(laneData, frame, in.receive))
		require.NoError(t, m.cfg.Data.Publish(m.cfg.laneSubject(0, laneData), frame))
	}
	assert.ErrorIs(t, m.onAnswer(data(header{})), errStray)
	assert.ErrorIs(t, m.onAnswer(header{kind: kindAck, route: route{from: 1}}.frame()), errStray)

	in.expect(t, 0, sendMany(m, 0, 3, 10, nil)...)
	assert.Equal(t, 1, strings.Count(log.String(), "\n"), log.String())
}

func TestBadConfig(t *testing.T) {
	good := newRig(t, 2, false).config(0)
	refused := func(want string, change func(*Config)) {
		cfg := good
		change(&cfg)
		_, err := Open(cfg)
		assert.ErrorContains(t, err, want)
	}
	refused("control connection", func(c *Config) { c.Control = nil })
	refused("0 peers", func(c *Config) { c.Peers = 0 })
	refused("1 to 1024", func(c *Config) { c.Peers = MaxPeers + 1 })
	refused("worker 2", func(c *Config) { c.Self = 2 })
	refused("1 incarnations", func(c *Config) { c.Incarnations = []uint64{0} })
	refused("over 512 bytes", func(c *Config) { c.Subject = strings.Repeat("x", 5000) })
	for _, subject := range []string{"", "a..b", "a.", "a.*", "a.>", "a b", "a\r\n", "a\x00"} {
		refused("its subject", func(c *Config) { c.Subject = subject })
	}
}
