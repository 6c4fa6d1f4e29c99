package connector

import (
	"fmt"

	"github.com/gale-stream/gale/bolt"
)

func (s *sink[T, M]) CheckOptions(o bolt.Options) (refusals []bolt.Refusal) {
	if o.WaitsOnIO > 0 {
		refusals = append(refusals, bolt.Refusal{
			Option: "WaitsOnIO", Reason: "it gathers an epoch's tuples in order, and writes them together",
			Remedy: "remove the option, and use Parallelism to write more at once",
		})
	}
	if longest := Patience + s.Timeout(); o.HangAfter <= longest {
		refusals = append(refusals, bolt.Refusal{
			Option: fmt.Sprintf("HangAfter(%v)", o.HangAfter),
			Reason: fmt.Sprintf("one call may write for %v, and the epoch would be lost with it", longest),
			Remedy: fmt.Sprintf("give it a HangAfter of more than %v", longest),
		})
	}
	if target, ok := s.Target.(bolt.OptionChecker); ok {
		refusals = append(refusals, target.CheckOptions(o)...)
	}
	return refusals
}
