package service_test

import "testing"

// BenchmarkIdleAsk is the whole time of one request through one trivial bolt, in a worker that is otherwise at rest.
func BenchmarkIdleAsk(b *testing.B) {
	port, stop := startParser()
	defer stop()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := port.Ask(b.Context(), "42"); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkManyCallers(b *testing.B) {
	port, stop := startParser()
	defer stop()
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := port.Ask(b.Context(), "42"); err != nil {
				b.Error(err)
			}
		}
	})
	b.StopTimer()
}
