package operator

import (
	"fmt"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/engine/call"
	"github.com/gale-stream/gale/internal/engine/task"
	"github.com/gale-stream/gale/internal/engine/typed"
	"github.com/gale-stream/gale/internal/wire"
	"github.com/gale-stream/gale/internal/wire/codec"
)

// Answers is the [task.Part] of the sink that takes a port's answers. It sends each one to the task that owns
// the root, along with the acks, so it may run anywhere.
type Answers[T any] struct {
	Port  string
	Codec *codec.Codec[T]
}

// Assign makes each task a pair's.
func (part *Answers[T]) Assign(tasks []*task.Task) {
	for _, t := range tasks {
		sink := &answerSink[T]{task: t, codec: part.Codec, port: uint16(t.Env.Graph.Spec.Index(part.Port))}
		(&Bolt{Types: typed.Of[T, bolt.None](), New: func() any { return sink }}).Assign([]*task.Task{t})
	}
}

type answerSink[T any] struct {
	task  *task.Task
	codec *codec.Codec[T]
	port  uint16
}

// Execute drops what derives from no request to the port, since nobody waits for that.
func (s *answerSink[T]) Execute(c *bolt.SinkCall, v T) error {
	t, h := s.task, (*call.Of[bolt.None])(c).Scope().Header
	if h.Owner == wire.NoOwner || t.Env.Graph.ByTask[h.Owner].ID != s.port {
		return nil
	}
	answer := wire.Reply{Seq: h.Seq, Value: &v}
	if !t.Port.Beside(h.Owner) {
		data, err := s.codec.Append(nil, &v)
		if err != nil {
			return fmt.Errorf("encoding the answer: %w", err)
		}
		answer.Value, answer.Data = nil, data
	}
	t.Lock()
	defer t.Unlock()
	t.Port.Reply(h.Owner, answer)
	return nil
}
