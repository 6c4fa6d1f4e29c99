package broker

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/internal/wire/broker/client"
)

const (
	token    = "open-sesame"
	patience = 30 * time.Second
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, o Options) *Server {
	s, err := Start(o)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func dial(t *testing.T, s *Server) *nats.Conn {
	conn, err := client.Dial(s.URL(), token, t.Name())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func subscribe(t *testing.T, conn *nats.Conn) *nats.Subscription {
	sub, err := conn.SubscribeSync("test")
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	return sub
}

func next(t *testing.T, sub *nats.Subscription) []byte {
	msg, err := sub.NextMsg(patience)
	require.NoError(t, err)
	return msg.Data
}

func TestInProcessOnly(t *testing.T) {
	s := start(t, Options{})
	assert.Empty(t, s.URL())
	assert.Nil(t, s.nats.Load().Addr())

	conn, err := s.Connect("test")
	require.NoError(t, err)
	sub := subscribe(t, conn)
	require.NoError(t, conn.Publish("test", make([]byte, MaxPayload)))
	assert.Len(t, next(t, sub), MaxPayload)
	assert.ErrorIs(t, conn.Publish("test", make([]byte, MaxPayload+1)), nats.ErrMaxPayload)

	s.Close()
	assert.True(t, conn.IsClosed())
	_, err = s.Connect("late")
	assert.ErrorContains(t, err, "closed")
}

func TestListenerNeedsTheToken(t *testing.T) {
	s := start(t, Options{Listen: "localhost:0", Token: token})
	assert.Regexp(t, `^nats://127\.0\.0\.1:\d+$`, s.URL())

	for _, wrong := range []string{"", "wrong"} {
		_, err := client.Dial(s.URL(), wrong, "test")
		assert.ErrorIs(t, err, nats.ErrAuthorization)
	}

	inProcess, err := s.Connect("test")
	require.NoError(t, err)
	sub := subscribe(t, inProcess)
	require.NoError(t, dial(t, s).Publish("test", []byte("hello")))
	assert.Equal(t, "hello", string(next(t, sub)))
}

func TestUnsafeOptionsAreRefused(t *testing.T) {
	for want, o := range map[string]Options{
		"set a token":            {Listen: "127.0.0.1:0"},
		"use a loopback address": {Listen: "0.0.0.0:0", Token: token},
		"give an IP address":     {Listen: ":0", Token: token},
		"and a port":             {Listen: "127.0.0.1", Token: token},
	} {
		_, err := o.settings()
		assert.ErrorContains(t, err, want)
	}
}

func TestPortInUse(t *testing.T) {
	address := strings.TrimPrefix(start(t, Options{Listen: "127.0.0.1:0", Token: token}).URL(), "nats://")
	_, err := Start(Options{Listen: address, Token: token})
	assert.ErrorContains(t, err, address)
}

func TestReconnectsAndDeliversNothingLate(t *testing.T) {
	s := start(t, Options{Listen: "127.0.0.1:0", Token: token})
	conn := dial(t, s)
	sub := subscribe(t, conn)

	s.Close()
	require.Eventually(t, conn.IsReconnecting, patience, time.Millisecond)
	require.Error(t, conn.Publish("test", []byte("stale")))

	start(t, Options{Listen: strings.TrimPrefix(s.URL(), "nats://"), Token: token})
	require.Eventually(t, conn.IsConnected, patience, time.Millisecond)
	require.NoError(t, conn.Publish("test", []byte("fresh")))
	assert.Equal(t, "fresh", string(next(t, sub)))
}

func TestLogHasOnlyTroubleAndNoToken(t *testing.T) {
	var log program.Output
	s := start(t, Options{Listen: "127.0.0.1:0", Token: token, Log: slog.New(slog.NewTextHandler(&log, nil))})
	dial(t, s)
	assert.Empty(t, log.String())

	_, err := client.Dial(s.URL(), token+"-mistyped", "test")
	require.Error(t, err)
	require.Eventually(t, func() bool { return strings.Contains(log.String(), "authentication error") }, patience, time.Millisecond)
	assert.NotContains(t, log.String()+err.Error(), token)
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		s, err := Start(Options{Listen: "127.0.0.1:0", Token: token})
		require.NoError(b, err)
		_, err = s.Connect("bench")
		require.NoError(b, err)
		s.Close()
	}
}
