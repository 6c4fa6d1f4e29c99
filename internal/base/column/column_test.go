package column_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gale-stream/gale/internal/base/column"
)

func of[T any](values ...T) *column.Of[T] {
	c := column.New[T]()
	c.Values = values
	return c
}

func TestValuesMoveBetweenColumns(t *testing.T) {
	from, to := of("a", "b", "c", "d"), of[string]()
	to.Append(from, 1, 3)
	to.Gather(from, 1, []int32{2, 0})
	to.Delete(1)
	assert.Equal(t, []string{"b", "d", "b"}, to.Values)
	assert.Equal(t, of("c", "d"), column.Copy(from, 2, 4))
}

func TestTakeHandsTheArrayOverAndLeavesRoom(t *testing.T) {
	from, to := of(1, 2, 3), of[int]()
	first := &from.Values[0]
	to.Take(from)
	assert.Equal(t, []int{1, 2, 3}, to.Values)
	assert.Same(t, first, &to.Values[0])
	assert.Empty(t, from.Values)
	assert.GreaterOrEqual(t, from.Cap(), 3)
}

// leftBehind returns what stays in a column's array of a value that has been removed.
func leftBehind[T any](v T) T {
	c := of(v)
	c.Truncate(0)
	return c.Values[:1][0]
}

func TestOnlyValuesWithPointersAreCleared(t *testing.T) {
	type flat struct{ At [2]float64 }
	type nested struct{ Inner [1]struct{ name string } }
	var named nested
	named.Inner[0].name = "a"

	assert.NotZero(t, leftBehind(flat{[2]float64{1, 2}}))
	assert.Zero(t, leftBehind(named))
	assert.Nil(t, leftBehind([]int{1}))
	assert.Nil(t, leftBehind[any](1))
	assert.Nil(t, leftBehind(new(1)))
}
