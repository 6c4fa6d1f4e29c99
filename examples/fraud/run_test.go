package main

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
)

func TestEveryPaymentGetsOneVerdictOverHTTP(t *testing.T) {
	j := newJob()
	j.payments, j.rate, j.seed = 200, 250, 1
	built, err := topology.Build("fraud", func(b *topology.Builder) { require.NoError(t, j.build(b, nil)) })
	require.NoError(t, err)
	report, err := gale.Run(t.Context(), built)
	require.NoError(t, err)
	assertOneAnswerEach(t, j)

	var out bytes.Buffer
	require.NoError(t, j.print(&out, report, true))
	var doc document
	require.NoError(t, json.Unmarshal(out.Bytes(), &doc))
	assert.True(t, doc.Synthetic)
	assert.Equal(t, j.payments, doc.Full.Answers+doc.Fallback.Answers)
	assert.Positive(t, doc.Fallback.Answers, "some payments hang both replicas")
	assert.GreaterOrEqual(t, uint64(doc.Full.Answers), doc.Outcomes.Complete+doc.Outcomes.Partial)
	for _, c := range doc.Components {
		assert.Zero(t, c.Misses.Failed, "%s failed: %q", c.Name, c.Errors)
	}
}

func TestAReplicaAnswersRefusesAndHangs(t *testing.T) {
	s := service{seed: 1, name: "model-a"}
	find := func(hangs bool) (id uint64) {
		for (s.delay(id) == hang) != hangs {
			id++
		}
		return id
	}
	m, err := openReplica(s.seed, s.name)
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 20*ms)
	defer cancel()
	_, err = m.Risk(ctx, payment{ID: find(true), Cents: 1})
	assert.ErrorIs(t, err, context.DeadlineExceeded)

	r, err := m.Risk(t.Context(), payment{ID: find(false), Cents: 150_00})
	require.NoError(t, err)
	assert.EqualValues(t, 0.75, r)

	_, err = m.Risk(t.Context(), payment{Cents: -1})
	assert.EqualError(t, err, "the model answered 400 Bad Request")

	assert.NoError(t, m.Close())
}

func TestBuildingOpensNoModel(t *testing.T) {
	j := newJob()
	j.openModel = func(string) (model, error) {
		t.Error("a model was opened")
		return failing, nil
	}
	_, err := topology.Build("fraud", j.wire)
	assert.NoError(t, err)
}

func TestWrongFlagsAreRefused(t *testing.T) {
	assert.ErrorContains(t, (&job{payments: 0, rate: 1}).build(nil, nil), "--payments must be from 1")
	assert.ErrorContains(t, (&job{payments: maxPayments + 1, rate: 1}).build(nil, nil), "--payments must be from 1")
	assert.ErrorContains(t, (&job{payments: 1, rate: 0}).build(nil, nil), "--rate must be from 1")
	assert.ErrorContains(t, (&job{payments: 1, rate: maxRate + 1}).build(nil, nil), "--rate must be from 1")
}

func TestTheSummaryCountsOverdueAnswers(t *testing.T) {
	j := &job{answers: []answer{
		{verdict{Approved: true}, 10 * ms},
		{verdict{}, deadline},
		{verdict{Fallback: "expired at model-a"}, deadline + 100*time.Microsecond},
	}}
	report := new(gale.Report)
	report.Outcomes.Emitted = 3
	var out strings.Builder
	require.NoError(t, j.print(&out, report, false))
	summary, _, found := strings.Cut(out.String(), "Level")
	assert.True(t, found, "the report follows")
	assert.Equal(t, `Answered 3 of 3 synthetic payments, 1 of them after more than 50 ms.

Verdict    Answers  Declined       p50       p90       p99       max  Over 50 ms
full             2         1   10.0 ms   50.0 ms   50.0 ms   50.0 ms           0
fallback         1         1   50.1 ms   50.1 ms   50.1 ms   50.1 ms           1
all              3         2   50.0 ms   50.1 ms   50.1 ms   50.1 ms           1

Fallbacks
        1 expired at model-a

`, summary)
}
