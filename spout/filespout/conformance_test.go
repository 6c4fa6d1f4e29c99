package filespout_test

import (
	"fmt"
	"strings"
	"testing"

	conformance "github.com/gale-stream/gale/connector/connectortest"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.TestSpout(t, func(t *testing.T) conformance.Source[filespout.Line, int] {
		f := folder{t, t.TempDir()}
		return conformance.Source[filespout.Line, int]{
			New: func(deadLetter func(filespout.Line, error)) spout.Spout[int] {
				return filespout.New(filespout.Config[int]{Paths: []string{f.path("*.log")}, Follow: true, DeadLetter: deadLetter})()
			},
			Append: func(numbers []int) {
				var texts [3]strings.Builder
				for _, n := range numbers {
					fmt.Fprintln(&texts[n%3], n)
				}
				for i := range texts {
					f.append(fmt.Sprint(i, ".log"), texts[i].String())
				}
			},
			Number:    func(n int) int { return n },
			AppendBad: func() { f.append("0.log", "{\n") },
		}
	})
}
