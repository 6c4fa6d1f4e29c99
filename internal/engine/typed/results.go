package typed

import (
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/column"
	"github.com/gale-stream/gale/internal/state/stored"
)

// Results is the code that a shadowed sink needs for the type of its input.
type Results struct {
	// Withheld returns the call of a sink's Withheld or Omit method, or nil.
	Withheld func(code any) func(c *Call) error
	// Vet returns why the first value cannot be stored. It is nil if all values can.
	Vet func(values column.Column) error
	// Encode returns the stored form of some values, and of the verdict on each. Decode undoes that, but may leave out
	// the expendable fields, and reports whether it did.
	Encode func(values column.Column, verdicts []Verdict) ([]byte, error)
	Decode func(data []byte, expendable []string) (values column.Column, verdicts []Verdict, dropped bool, err error)
}

// Verdict is what a checkpoint holds of a result, besides its value.
type Verdict struct {
	From  uint64
	Level float64
	// Met is set if it is to be released though its level is below the strictest guarantee upstream.
	Met bool
}

// storedResult is a result in a checkpoint. The tags of its fields are stored.
type storedResult[In any] struct {
	Value In      `cbor:"Value"`
	From  uint64  `cbor:"From"`
	Level float64 `cbor:"Level"`
	Met   bool    `cbor:"Met,omitempty"`
}

// ResultsOf returns the code for a shadowed sink that takes In.
func ResultsOf[In any]() Results {
	r := Results{Withheld: withheldOf[In], Encode: encodeResults[In], Decode: decodeResults[In]}
	if vet := stored.VetFor[In](); vet != nil {
		r.Vet = func(values column.Column) error { return vet(&values.(*column.Of[In]).Values[0], nil) }
	}
	return r
}

func withheldOf[In any](code any) func(*Call) error {
	var handle func(*bolt.SinkCall, In) error
	switch sink := code.(type) {
	case bolt.WithheldHandler[In]:
		handle = sink.Withheld
	case bolt.Accumulator[In]:
		handle = sink.Omit
	default:
		return nil
	}
	return func(c *Call) error {
		return handle(c.Handle.(*bolt.SinkCall), c.Input.(*column.Of[In]).Values[0])
	}
}

func encodeResults[In any](values column.Column, verdicts []Verdict) ([]byte, error) {
	results := make([]storedResult[In], len(verdicts))
	for i, value := range values.(*column.Of[In]).Values {
		results[i] = storedResult[In]{Value: value, From: verdicts[i].From, Level: verdicts[i].Level, Met: verdicts[i].Met}
	}
	return stored.Encode(&results)
}

func decodeResults[In any](data []byte, expendable []string) (_ column.Column, _ []Verdict, dropped bool, err error) {
	var results []storedResult[In]
	dropped, err = stored.DecodeWithout(data, &results, expendable)
	values, verdicts := make([]In, len(results)), make([]Verdict, len(results))
	for i, r := range results {
		values[i], verdicts[i] = r.Value, Verdict{r.From, r.Level, r.Met}
	}
	return &column.Of[In]{Values: values}, verdicts, dropped, err
}
