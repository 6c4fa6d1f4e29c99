package bare

import "iter"

// A batch has at most batchSize values, and at most queued batches wait for a goroutine.
const batchSize, queued = 1024, 8

// exchange carries batches from the goroutines of one stage to those of the next, and reuses them.
type exchange[T any] struct {
	full  [tasks]chan []T
	empty chan []T
}

func newExchange[T any]() *exchange[T] {
	const batches = tasks * (tasks + queued + 1) // being filled, waiting, and being read
	x := &exchange[T]{empty: make(chan []T, batches)}
	for range cap(x.empty) {
		x.empty <- make([]T, 0, batchSize)
	}
	for task := range x.full {
		x.full[task] = make(chan []T, queued)
	}
	return x
}

// fill runs the sending stage, and then closes the exchange.
func (x *exchange[T]) fill(work func(task int, out *sender[T])) {
	stage(func(task int) {
		out := sender[T]{exchange: x}
		for to := range out.open {
			out.open[to] = <-x.empty
		}
		work(task, &out)
		for to, batch := range out.open {
			x.full[to] <- batch
		}
	})
	for _, full := range x.full {
		close(full)
	}
}

// batches yields what is sent to a task. Each batch is valid until the next.
func (x *exchange[T]) batches(task int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for batch := range x.full[task] {
			if !yield(batch) {
				return
			}
			x.empty <- batch[:0]
		}
	}
}

// sender holds the batches that one goroutine is filling.
type sender[T any] struct {
	*exchange[T]
	open [tasks][]T
}

func (s *sender[T]) send(to int, v T) {
	s.open[to] = append(s.open[to], v)
	if len(s.open[to]) == batchSize {
		s.flush(to)
	}
}

func (s *sender[T]) flush(to int) {
	s.full[to] <- s.open[to]
	s.open[to] = <-s.empty
}
