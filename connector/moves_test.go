package connector_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/kafkasink"
	"github.com/gale-stream/gale/bolt/natssink"
	"github.com/gale-stream/gale/bolt/sqlsink"
	"github.com/gale-stream/gale/spout/natsspout"
)

func TestAFunctionThatCapturesPinsItsConnector(t *testing.T) {
	var calls int64
	table := func(columns ...sqlsink.Column[int]) any {
		return sqlsink.New(sqlsink.Config[int]{Dialect: sqlsink.PostgreSQL, Key: columns})()
	}
	plain, counting := func(int) []byte { return nil }, func(int) []byte { calls++; return nil }
	for name, c := range map[string]any{
		"column id":   table(sqlsink.Int("id", func(int) int64 { calls++; return calls })),
		"column blob": table(sqlsink.Bytes("blob", counting)),
		"Key":         kafkasink.New(kafkasink.Config[int]{Key: counting})(),
		"Tokens":      natssink.Core(natssink.Config[int]{Tokens: func(int) []string { calls++; return nil }})(),
		"DeadLetter":  natssink.JetStream(natssink.Config[int]{DeadLetter: func(int, error) error { calls++; return nil }})(),
		"Decode":      natsspout.Core(natsspout.CoreConfig[int64]{Decode: func(natsspout.Message) (int64, error) { return calls, nil }})(),
	} {
		assert.ErrorContains(t, c.(bolt.MoveChecker).CheckMove(), "its "+name+" is a function that may hold memory")
	}
	for _, c := range []any{
		table(sqlsink.Int("id", func(n int) int64 { return int64(n) }), sqlsink.Bytes("blob", plain)),
		kafkasink.New(kafkasink.Config[int]{Key: plain})(),
		natssink.Core(natssink.Config[int]{})(),
		natssink.JetStream(natssink.Config[int]{})(),
		natsspout.Core(natsspout.CoreConfig[int]{})(),
	} {
		assert.NoError(t, c.(bolt.MoveChecker).CheckMove())
	}
}
