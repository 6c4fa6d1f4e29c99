package task

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/engine/graph"
	"github.com/gale-stream/gale/internal/engine/recovery"
	"github.com/gale-stream/gale/internal/engine/sched"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/internal/state/outbox"
)

func TestValuesAreStampedByTheirCall(t *testing.T) {
	const fromFile, fromRequest = 0, 1
	newComponent := func() *graph.Component { return &graph.Component{Component: new(spec.Component)} }
	release, failure := outbox.Call{Writer: "w", Epoch: 6, Index: 2}, errors.New("failed")
	for name, c := range map[string]struct {
		source                     uint16
		continues, shadowed, muted bool
		err                        error
		want                       []outbox.Value
	}{
		"a root that is read again":       {source: fromFile, want: []outbox.Value{{Epoch: 7}, {Epoch: 7}}},
		"a root that is not":              {source: fromRequest, want: []outbox.Value{{}, {}}},
		"under continue":                  {continues: true, want: []outbox.Value{{}, {}}},
		"a replacement's repeat":          {continues: true, muted: true},
		"a release":                       {shadowed: true, want: []outbox.Value{{Call: release, More: true}, {Call: release, Part: 1}}},
		"a release that fails has no end": {shadowed: true, err: failure, want: []outbox.Value{{Call: release, More: true}}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []outbox.Value
			ctx := WithDeliver(t.Context(), func(_ context.Context, v outbox.Value) error { got = append(got, v); return nil })
			file, request, sink := newComponent(), newComponent(), newComponent()
			file.Source.Resumes, file.Spouts, request.Spouts = true, []*graph.Component{file}, []*graph.Component{request}
			env := &Env{
				Graph: &graph.Graph{Components: []*graph.Component{fromFile: file, fromRequest: request}},
				Life:  sched.NewLife(ctx, nil), Origin: &recovery.Origin{Policy: recovery.Rewind}, Saver: &recovery.Saver{Durable: true},
			}
			if c.continues {
				env.Origin.Policy = recovery.Continue
			}
			if c.shadowed {
				sink.Calls.Shadow = 1
			}
			m := NewMailer(env, sink)
			m.Begin(c.source, 7, c.muted)
			if c.shadowed {
				m.Releases(release)
			}
			ctx = m.Context()
			require.NoError(t, Deliver(ctx, "", nil))
			require.NoError(t, Deliver(ctx, "", nil))
			assert.Equal(t, c.err, m.End(c.err))
			assert.Equal(t, c.want, got)
		})
	}
}
