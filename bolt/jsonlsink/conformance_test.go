package jsonlsink_test

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/bolt/jsonlsink"
	"github.com/gale-stream/gale/connector/connectortest"
)

func TestConformance(t *testing.T) {
	connectortest.TestSink(t, func(t *testing.T) connectortest.Destination[float64] {
		dir := t.TempDir()
		path := filepath.Join(dir, "out")
		return connectortest.Destination[float64]{
			New: func(deadLetter func(float64, error) error) bolt.Sink[float64] {
				return jsonlsink.New(jsonlsink.Config[float64]{Path: path, DeadLetter: deadLetter})()
			},
			Tuple: func(n int) float64 { return float64(n) },
			Read: func() (numbers []int) {
				for line := range strings.FieldsSeq(read(t, path)) {
					n, err := strconv.Atoi(line)
					require.NoError(t, err)
					numbers = append(numbers, n)
				}
				return numbers
			},
			Bad:          []float64{math.NaN(), math.Inf(1)},
			Cut:          func() { require.NoError(t, os.Rename(dir, dir+".away")) },
			Mend:         func() { require.NoError(t, os.Rename(dir+".away", dir)) },
			NeededToOpen: true,
		}
	})
}
