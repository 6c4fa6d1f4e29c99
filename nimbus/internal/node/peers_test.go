package node

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/base/system"
	"github.com/gale-stream/gale/internal/control/access"
)

// ends makes peerings that trust each other, and counts the handshakes of those that are called.
type ends struct {
	t          *testing.T
	identity   *access.Identity
	handshakes atomic.Int32
}

func newEnds(t *testing.T) *ends {
	identity, err := access.LoadIdentity(issue(t, "localhost"), "localhost")
	require.NoError(t, err)
	return &ends{t: t, identity: identity}
}

func (e *ends) place() address { return address{Host: "localhost", Port: freshPort(e.t)} }

func (e *ends) open(at address, greet func(hello) greeting) *peering {
	p := &peering{system: system.Real, token: "token", tls: e.identity.Peer(), greet: greet}
	p.tls.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		e.handshakes.Add(1)
		return e.identity.Peer(), nil
	}
	require.NoError(e.t, p.listen(address{Host: "127.0.0.1", Port: at.Port}))
	e.t.Cleanup(func() {
		assert.NoError(e.t, p.Close())
		p.serving.Wait()
	})
	return p
}

// connect returns a caller that has kept a connection to a new peer, and that peer's address.
func (e *ends) connect(greet func(hello) greeting) (*peering, address) {
	e.t.Helper()
	at := e.place()
	e.open(at, greet)
	caller := e.open(e.place(), nil)
	assertEchoes(e.t, caller, at, "first")
	return caller, at
}

func from(id nodeID) hello { return hello{Join: &joinRequest{member: member{ID: id}}} }

// echo answers with the member that applies.
func echo(h hello) greeting { return greeting{From: h.Join.member} }

func assertEchoes(t *testing.T, caller *peering, at address, id nodeID) {
	t.Helper()
	g, err := caller.call(t.Context(), at, from(id))
	assert.NoError(t, err)
	assert.Equal(t, id, g.From.ID)
}

func TestHellosShareAConnectionWhileThePeerLasts(t *testing.T) {
	t.Parallel()
	e := newEnds(t)
	at := e.place()
	caller, peer := e.open(e.place(), nil), e.open(at, echo)
	for _, id := range []nodeID{"a", "b", "c"} {
		assertEchoes(t, caller, at, id)
	}
	assert.EqualValues(t, 1, e.handshakes.Load())

	require.NoError(t, peer.Close())
	peer.serving.Wait()
	peer = e.open(at, echo)
	assertEchoes(t, caller, at, "d")
	assert.EqualValues(t, 2, e.handshakes.Load())

	require.NoError(t, peer.Close())
	peer.serving.Wait()
	_, err := caller.call(t.Context(), at, from("e"))
	assert.ErrorContains(t, err, "refused")
}

func TestEachHelloNeedsTheToken(t *testing.T) {
	t.Parallel()
	e := newEnds(t)
	caller, at := e.connect(echo)

	caller.token = "another"
	_, err := caller.call(t.Context(), at, from("b"))
	require.ErrorContains(t, err, "the credential is not its cluster's")
	assert.EqualValues(t, 1, e.handshakes.Load())
}

func TestNoCallGetsTheGreetingOfAnother(t *testing.T) {
	t.Parallel()
	impatient, giveUp := context.WithCancel(t.Context())
	givenUp := make(chan struct{})
	caller, at := newEnds(t).connect(func(h hello) greeting {
		if h.Join.ID == "late" {
			giveUp()
			<-givenUp
		}
		return echo(h)
	})
	_, err := caller.call(impatient, at, from("late"))
	close(givenUp)
	require.EqualError(t, err, context.Canceled.Error(), "and not a failure to dial")

	var calls sync.WaitGroup
	for _, id := range []nodeID{"a", "b", "c"} {
		calls.Go(func() {
			for range 3 {
				assertEchoes(t, caller, at, id)
			}
		})
	}
	calls.Wait()
}

func TestADeadConnectionDoesNotDecideWhoIsUp(t *testing.T) {
	t.Parallel()
	e := newEnds(t)
	peer := member{ID: "peer", Address: e.place(), Voter: true}
	e.open(peer.Address, func(hello) greeting { return greeting{From: peer} })
	d := &Daemon{peering: e.open(e.place(), nil)}
	silent, _ := net.Pipe()
	d.peering.putIdle(peer.Address, silent)
	assert.Equal(t, peer, d.surveyAnew([]address{peer.Address})[0].From)
}

func TestKeptConnectionsDoNotHoldUpNewOnes(t *testing.T) {
	t.Parallel()
	at := address{Host: "127.0.0.1", Port: freshPort(t)}
	p := &peering{system: system.Real, greet: echo}
	require.NoError(t, p.listen(at))
	defer p.serving.Wait()
	defer func() { assert.NoError(t, p.Close()) }()
	for range maxHellos + 1 {
		ctx, cancel := context.WithTimeout(t.Context(), idleLife/2)
		conn, _, err := p.dial(ctx, at, from("a"))
		cancel()
		require.NoError(t, err)
		p.closeLater(conn)
	}
}

func TestAKeptConnectionEndsWithItsCaller(t *testing.T) {
	t.Parallel()
	caller, at := newEnds(t).connect(echo)
	kept := caller.swapIdle(at, nil)
	// A read would not tell which end has closed: the peer hangs up as soon as TLS says goodbye.
	closed := func() bool { return errors.Is(kept.SetDeadline(time.Time{}), net.ErrClosed) }
	require.False(t, closed())
	require.NoError(t, caller.Close())
	assert.Eventually(t, closed, idleLife/2, time.Millisecond)
}

func TestAConnectionForHellosIsNotKeptForGood(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		began := time.Now()
		(&peering{system: system.Real, ctx: t.Context()}).closeLater(near)
		_, err := far.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
		assert.Equal(t, idleLife, time.Since(began))
	})
}
