package codec

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func BenchmarkCodec(b *testing.B) {
	benchmark(b, "int", int64(5161))
	benchmark(b, "struct", reading{Cell: 5161, Valid: true, SMS: 1.5})
	benchmark(b, "strings", line{File: "milan.csv", N: 7, Text: []byte("2013-11-01 00:00:00,5161,39,0.35,0.27,0.05,0.02,57.8")})
	benchmark(b, "time", time.Unix(1383260400, 0).UTC())
	benchmark(b, "stamped", stamped{"user-12345", "https://example.com/item", time.Now()})
	benchmark(b, "map", map[string]int{"sms": 1, "calls": 2, "internet": 3})
}

type stamped struct {
	User, URL string
	At        time.Time
}

// benchmark gives the time for each value of a run, as a batch is sent.
func benchmark[T any](b *testing.B, name string, v T) {
	const run = 1024
	c, values := codecOf[T](b), slices.Repeat([]T{v}, run)
	data, _, err := c.AppendAll(nil, values, MaxSize)
	require.NoError(b, err)
	b.Run(name+"/append", func(b *testing.B) {
		b.ReportAllocs()
		for n := 0; n < b.N; n += run {
			_, _, err := c.AppendAll(data[:0], values, MaxSize)
			require.NoError(b, err)
		}
	})
	b.Run(name+"/decode", func(b *testing.B) {
		b.ReportAllocs()
		var slab Slab
		for n := 0; n < b.N; n += run {
			require.NoError(b, c.DecodeAll(data, values, &slab, func(_ int, err error) { b.Fatal(err) }))
		}
	})
}
