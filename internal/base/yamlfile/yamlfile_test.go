package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/gale-stream/gale/internal/base/yamlfile"
)

type node struct {
	Name  string             `yaml:"name"`
	Slots int                `yaml:"slots"`
	Rates map[string]float64 `yaml:"rates"`
}

type farm struct {
	Every time.Duration `yaml:"every"`
	Live  *bool         `yaml:"live"`
	Seed  uint64        `yaml:"seed"`
	Nodes []node        `yaml:"nodes"`
}

const sample = `every: 50 ms
nodes:
  - &first {name: 007, slots: 010, rates: {a: 1_000, b: 1e3}}
  - <<: *first
    name: no
`

func decode(text string) (f farm, _ error) {
	file, err := yamlfile.Parse("f.yaml", []byte(text))
	if err != nil {
		return f, err
	}
	err = file.Decode(&f)
	return f, err
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	require.NoError(t, err)
	rates := map[string]float64{"a": 1000, "b": 1000}
	for _, text := range []string{
		sample, "\ufeff" + sample, wide, "---\n" + sample + "---\n", strings.ReplaceAll(sample, "\n", "\r\n"),
		strings.ReplaceAll(sample, "\n", "\r"), strings.ReplaceAll(sample, " ", "\u00a0"),
	} {
		got, err := decode(text)
		require.NoError(t, err)
		assert.Equal(t, farm{Every: 50 * time.Millisecond, Nodes: []node{{"007", 10, rates}, {"no", 10, rates}}}, got)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	for text, want := range map[string]string{
		"# nothing\n":                   "f.yaml is empty",
		"- 1":                           "line 1: the file must be keys with values, not a list",
		"seed: 1\r\nnode: []":           `line 2: unknown key "node"; the keys here are every, live, seed, nodes`,
		"seed: 1\nseed: 2":              `line 2: "seed" is given twice, first on line 1`,
		"seed: -1":                      "line 1: seed must be a whole number, 0 or more",
		"every: 5":                      "line 1: every must be a duration with its unit",
		"live: maybe":                   "line 1: live must be true or false",
		"nodes:\n- slots: 1.5":          `line 2: slots must be a whole number, not "1.5"`,
		"nodes:\n- slots:":              "line 2: slots has no value",
		"nodes:\n- rates: {a: NaN}":     `line 2: "a" in rates must be a number`,
		"```yaml\nnodes: []\n```":       "line 1: this line is a code fence",
		"nodes:\n\t- name: a":           "line 2: this line is indented with a tab",
		"seed: 1\nnodes: *gone":         "line 2: not valid YAML: unknown anchor",
		"seed: 1\n---\nseed: 2":         "line 3: a second document",
		"seed: 1\nnodes: [{name: \xe9}": "line 2: this is not UTF-8",
		"nodes: &a [*a]":                "line 1: values are nested deeper",
		bomb:                            "passes the limit of 1048576 values",
		strings.Repeat("#", 4<<20+1):    "larger than the limit of 4 MiB",
	} {
		_, err := decode(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestCallersFindLines(t *testing.T) {
	f, err := yamlfile.Parse("f.yaml", []byte(sample))
	require.NoError(t, err)
	second := f.Key("nodes").Index(1)
	assert.Equal(t, "no", second.Key("name").Text())
	assert.EqualError(t, second.Key("name").Errorf("taken"), "f.yaml, line 5: taken")
	assert.False(t, second.Key("class").Index(3).Present())
	assert.EqualError(t, second.Key("class").Errorf("missing"), "f.yaml, line 4: missing")
}

func FuzzDecode(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := decode(text); err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "f.yaml"), err)
		}
	})
}
