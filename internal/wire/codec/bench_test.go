package codec

import (
	"testing"
	"time"
)

func BenchmarkCodec(b *testing.B) {
	benchmark(b, "int", int64(5161))
	benchmark(b, "struct", reading{Cell: 5161, Valid: true, SMS: 1.5})
	benchmark(b, "strings", line{File: "milan.csv", N: 7, Text: []byte("2013-11-01 00:00:00,5161,39,0.35,0.27,0.05,0.02,57.8")})
	benchmark(b, "time", time.Unix(1383260400, 0).UTC())
	benchmark(b, "map", map[string]int{"sms": 1, "calls": 2, "internet": 3})
}

func benchmark[T any](b *testing.B, name string, v T) {
	c, data := codecOf[T](b), encode(b, v)
	b.Run(name+"/append", func(b *testing.B) {
		b.ReportAllocs()
		var dst []byte
		var err error
		for b.Loop() {
			if dst, err = c.Append(dst[:0], &v); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run(name+"/decode", func(b *testing.B) {
		b.ReportAllocs()
		var got T
		var slab Slab
		for b.Loop() {
			if err := c.Decode(data, &got, &slab); err != nil {
				b.Fatal(err)
			}
		}
	})
}
