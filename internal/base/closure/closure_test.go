package closure

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

type counter struct{ n int }

func (c *counter) add(n int) int {
	c.n += n
	return c.n
}

func summing() func(int) int {
	sum := 0
	return func(n int) int {
		sum += n
		return sum
	}
}

// These are made before main starts, where the compiler is freest to lay them out statically.
var (
	earlyClosure = summing()
	earlyMethod  = new(counter).add
)

func TestOnlyAFunctionThatCapturesNothingIsPlain(t *testing.T) {
	assert.True(t, Plain(strconv.Itoa))
	assert.True(t, Plain(func(n int) int { return 2 * n }))
	assert.True(t, Plain((*counter).add))

	for _, f := range []func(int) int{summing(), new(counter).add, earlyClosure, earlyMethod, nil} {
		assert.False(t, Plain(f))
	}
}

func TestAWrapperIsAsPlainAsWhatItWraps(t *testing.T) {
	twice := func(f func(int) int) func(int) int { return Like(f, func(n int) int { return f(f(n)) }) }
	double := func(n int) int { return 2 * n }
	plain := twice(twice(double))
	runtime.GC()
	assert.True(t, Plain(plain))
	assert.True(t, Marked(plain))
	assert.False(t, Marked(double))
	assert.False(t, Plain(twice(twice(summing()))))
}
