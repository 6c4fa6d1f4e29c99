package priority_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/spout/priority"
)

func itself(text string) string { return text }

func Example() {
	type Alert struct{ Severity, Text string }
	ranker, err := priority.NewRanker(
		priority.Words("text", func(a Alert) string { return a.Text }, map[string]int{"fire": 10, "gas leak": 50, "drill": -100}),
		priority.Field("severity", func(a Alert) string { return a.Severity }, map[string]int{"high": 1000}),
	)
	if err != nil {
		panic(err)
	}
	fmt.Println(ranker.Rank(Alert{"high", "Gas leak, no fire"}))
	fmt.Println(ranker.Rank(Alert{"low", "A firefly"}))
	fmt.Println(ranker.Rank(Alert{"low", "Fire drill"}))
	// Output:
	// 1060
	// 0
	// 0
}

func TestAjilasWorkedExample(t *testing.T) {
	r, err := priority.NewRanker(priority.Keywords("text", itself, map[string]int{"fire": 10, "explosion": 100}))
	require.NoError(t, err)
	assert.Equal(t, 110, r.Rank(strings.Repeat("Fire ", 11)))
	assert.Equal(t, 100, r.Rank("I heard an explosion!"))
	assert.Zero(t, r.Rank("All is well"))
}

func TestAPriorityNeverOverflows(t *testing.T) {
	huge := priority.Func("huge", func(string) int { return math.MaxInt })
	r, err := priority.NewRanker(huge, huge, priority.Keywords("text", itself, map[string]int{"a": spec.MaxPriority, "aa": spec.MaxPriority, "aaa": spec.MaxPriority}))
	require.NoError(t, err)
	assert.Equal(t, spec.MaxPriority, r.Rank(strings.Repeat("a", 1000)))
}

func TestBadMappingsAreRefusedWithTheCause(t *testing.T) {
	keys := func(n, size int) map[string]int {
		values := map[string]int{}
		for i := range n {
			values[strings.Repeat("k", size)+strconv.Itoa(i)] = 1
		}
		return values
	}
	text := func(values map[string]int) priority.Mapping[string] { return priority.Keywords("text", itself, values) }
	for want, m := range map[string]priority.Mapping[string]{
		`the mapping's name "a b" is not allowed`: priority.Field("a b", itself, nil),
		"the function of the mapping f is nil":    priority.Func[string]("f", nil),
		`" " is blank`:                            text(map[string]int{" ": 1}),
		`"fire" matches the same texts as "Fire"`: text(map[string]int{"fire": 1, "Fire": 2}),
		`"\xff" is not UTF-8`:                     text(map[string]int{"\xff": 1}),
		"of at most 256 bytes":                    text(keys(1, 256)),
		"has the value 1000000001":                text(map[string]int{"a": spec.MaxPriority + 1}),
		"has 10001 keys, and may have 10000":      text(keys(10_001, 1)),
		"take more than 128 KiB":                  text(keys(1000, 200)),
	} {
		_, err := priority.NewRanker(m)
		assert.ErrorContains(t, err, want)
	}
}
