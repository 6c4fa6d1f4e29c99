package operator

import (
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/state/stored"
)

// Results is the code that a shadowed sink needs for the type of its input.
type Results struct {
	// withheld returns the call of a sink's Withheld or Omit method with the input of an invocation, or nil.
	withheld func(code any) func(inv *invocation) error
	// vet returns why the first value cannot be stored. It is nil if all values can.
	vet func(values column.Column) error
	// encode returns the stored form of some values, and of the verdict on each. decode undoes that, but may leave out
	// the expendable fields, and reports whether it did.
	encode func(values column.Column, verdicts []verdict) ([]byte, error)
	decode func(data []byte, expendable []string) (values column.Column, verdicts []verdict, dropped bool, err error)
}

// verdict is all of a [storedResult] but its value.
type verdict struct {
	from  uint64
	level float64
	met   bool
}

// storedResult is a result in a checkpoint. The tags of its fields are stored.
type storedResult[In any] struct {
	Value In      `cbor:"Value"`
	From  uint64  `cbor:"From"`
	Level float64 `cbor:"Level"`
	// Met is set if it is to be released though its level is below the strictest guarantee upstream.
	Met bool `cbor:"Met,omitempty"`
}

// ResultsOf returns the code for a shadowed sink that takes In.
func ResultsOf[In any]() Results {
	r := Results{withheld: withheldOf[In], encode: encodeResults[In], decode: decodeResults[In]}
	if vet := stored.VetFor[In](); vet != nil {
		r.vet = func(values column.Column) error { return vet(&values.(*column.Of[In]).Values[0], nil) }
	}
	return r
}

func withheldOf[In any](code any) func(*invocation) error {
	var handle func(*bolt.SinkCall, In) error
	switch sink := code.(type) {
	case bolt.WithheldHandler[In]:
		handle = sink.Withheld
	case bolt.Accumulator[In]:
		handle = sink.Omit
	default:
		return nil
	}
	return func(inv *invocation) error {
		return handle(inv.call.(*bolt.SinkCall), inv.input.(*column.Of[In]).Values[0])
	}
}

func encodeResults[In any](values column.Column, verdicts []verdict) ([]byte, error) {
	results := make([]storedResult[In], len(verdicts))
	for i, value := range values.(*column.Of[In]).Values {
		results[i] = storedResult[In]{Value: value, From: verdicts[i].from, Level: verdicts[i].level, Met: verdicts[i].met}
	}
	return stored.Encode(&results)
}

func decodeResults[In any](data []byte, expendable []string) (_ column.Column, _ []verdict, dropped bool, err error) {
	var results []storedResult[In]
	dropped, err = stored.DecodeWithout(data, &results, expendable)
	values, verdicts := make([]In, len(results)), make([]verdict, len(results))
	for i, r := range results {
		values[i], verdicts[i] = r.Value, verdict{r.From, r.Level, r.Met}
	}
	return &column.Of[In]{Values: values}, verdicts, dropped, err
}
