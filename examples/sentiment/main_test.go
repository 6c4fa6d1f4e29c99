package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
)

// run runs the program with the arguments.
func run(t *testing.T, args ...string) (j *job, r *gale.Report, err error) {
	j, flags := newJob(), flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	j.declare(flags)
	if err := flags.Parse(args); err != nil {
		return nil, nil, err
	}
	built, invalid := topology.Build("sentiment", func(b *topology.Builder) { err = j.build(b, flags.Args()) })
	if err != nil || invalid != nil {
		return nil, nil, errors.Join(err, invalid)
	}
	r, err = gale.Run(t.Context(), built)
	return j, r, err
}

func TestBothOrdersClassifyEveryTextAlike(t *testing.T) {
	j, report, err := run(t, "--bursts=2", "--burst=300", "--every=1ms", "--cost=0", "--keyword=caught FIRE=7")
	require.NoError(t, err)
	assert.Equal(t, j.results[byArrival].counts, j.results[byPriority].counts)

	var out bytes.Buffer
	require.NoError(t, j.print(&out, report, true))
	var doc document
	require.NoError(t, json.Unmarshal(out.Bytes(), &doc))
	assert.Equal(t, 600, doc.Labels["positive"]+doc.Labels["negative"])
	require.Len(t, doc.Priorities, 2)
	assert.Equal(t, 7, doc.Priorities[0].Priority)
	assert.Equal(t, 600, doc.Priorities[0].Texts+doc.Priorities[1].Texts)
	assert.Positive(t, doc.Priorities[0].FIFOP99)

	out.Reset()
	require.NoError(t, j.print(&out, report, false))
	assert.Regexp(t, `Priority +Texts +p50 +p99 +FIFO p50 +FIFO p99\n +7 `, out.String())
}

func TestWrongArgumentsAreRefused(t *testing.T) {
	for want, args := range map[string][]string{
		"write it as TEXT=N":     {"--keyword=fire"},
		"matches the same texts": {"--keyword=fire=1", "--keyword=FIRE=2"},
		"--burst must be from 1": {"--burst=0"},
		"give one file":          {"a", "b"},
		"missing.tsv":            {"missing.tsv"},
	} {
		_, _, err := run(t, args...)
		assert.ErrorContains(t, err, want)
	}
}

func TestSamplesAsPeopleSaveThem(t *testing.T) {
	samples, err := readSamples(strings.NewReader("\ufeffText\tLabel\r\n\"Good value\t1\r\n\r\n Bad \t 0\t\t"))
	require.NoError(t, err)
	assert.Equal(t, []sample{{"\"Good value", "1"}, {"Bad", "0"}}, samples)

	samples, err = readSamples(strings.NewReader("a\tr\u00e9ussi\rb\tre\u0301ussi\rc\t\uff4e\uff4f\r"))
	require.NoError(t, err)
	assert.Equal(t, []sample{{"a", "réussi"}, {"b", "réussi"}, {"c", "no"}}, samples)

	for _, file := range []string{
		"good\t1\nbad, sad\t0\nTotal\t1\n",
		"phrase\tclass\ngood\t1\nbad, sad\t0\nTOTAL:\t\n",
		"Reviews,,\n\nid,Sentiment,Review\n1,1,good\n,,\n2,0,\"bad, sad\"\nTotal,7,\n",
		"label;text\n1.;good\n0;bad, sad\nTotal;2\n",
	} {
		samples, err = readSamples(strings.NewReader(file))
		require.NoError(t, err, file)
		assert.Equal(t, []sample{{"good", "1"}, {"bad, sad", "0"}}, samples, file)
	}

	var labelFirst strings.Builder
	for i := range 40 {
		labelFirst.WriteString("1\ttext " + strconv.Itoa(i) + "\n")
	}
	for want, file := range map[string]string{
		"line 2: expected 2 fields, found 1":        "good\t1\nbad,0\n",
		"two labels to learn from, and there are 0": "",
		"the label must come last":                  labelFirst.String(),
		"3 labels and only 2 different texts":       "1\tgood\n0\tbad\n1\tfine\n",
		`"bad" has no label`:                        "good\t1\nbad\t\n",
		"a text, a tab and a label":                 "good\t1\tchecked\nbad\t0\tunchecked\n",
		"line 2: the text is not UTF-8":             "good\t1\r\ncaf\xe9\t0\r\n",
		"line 1: the line is longer":                strings.Repeat("a", 1<<20+1),
	} {
		_, err := readSamples(strings.NewReader(file))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzSamples(f *testing.F) {
	f.Add("good\t1\nbad\t0\n")
	f.Fuzz(func(t *testing.T, file string) {
		if samples, err := readSamples(strings.NewReader(file)); err == nil {
			m := train(samples)
			assert.Contains(t, m.labels, m.classify(file))
		}
	})
}

func TestTheModelLearnsItsOwnReviews(t *testing.T) {
	samples, err := readSamples(strings.NewReader(builtIn))
	require.NoError(t, err)
	m := train(samples)
	assert.Equal(t, "positive", m.classify("GREAT, I love it"))
	assert.Equal(t, "negative", m.classify("Terrible and flimsy"))
}

func TestTheModelLabelsRealReviewsThatItHasNotSeen(t *testing.T) {
	samples, err := loadSamples("../../../shared/data/sentences/amazon_cells_labelled.txt")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the real reviews are not here")
	}
	require.NoError(t, err)
	require.Len(t, samples, 1000)
	m, right := train(samples[:800]), 0
	for _, s := range samples[800:] {
		if m.classify(s.text) == s.label {
			right++
		}
	}
	t.Logf("%d of 200 are right", right)
	assert.Greater(t, right, 140)
}
