package localrun

import (
	"slices"
	"sync"
	"testing"
	"time"
)

// Patience is how long a test waits for anything.
const Patience = time.Minute

// Poll reports whether a condition comes to hold within a time.
func Poll(within time.Duration, condition func() bool) bool {
	for end := time.Now().Add(within); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}

// Eventually waits for a condition, long enough for a busy machine.
func Eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	if !Poll(Patience, condition) {
		t.Fatalf("waited %v in vain until %s", Patience, what)
	}
}

// Count returns the numbers from first up to end.
func Count(first, end int) (numbers []int) {
	for n := first; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// List is a slice that goroutines share.
type List[T any] struct {
	mu     sync.Mutex
	values []T
}

// Add appends a value.
func (l *List[T]) Add(v T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, v)
}

// Values returns a copy.
func (l *List[T]) Values() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.values)
}

// Await returns the values once there are at least n.
func (l *List[T]) Await(t *testing.T, n int) []T {
	t.Helper()
	Eventually(t, "enough values came", func() bool { return len(l.Values()) >= n })
	return l.Values()
}

// DeadLetter is a sink's handler that adds to the list.
func (l *List[T]) DeadLetter(v T, _ error) error {
	l.Add(v)
	return nil
}
