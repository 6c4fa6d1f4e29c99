package sched

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// A finished task has no epochs left, so nothing may take it for one that can be inspected.
func TestATaskStaysFinishedThoughItHalts(t *testing.T) {
	var finishedFirst, haltedFirst Task
	finishedFirst.Finish()
	assert.True(t, finishedFirst.Halt())
	assert.True(t, finishedFirst.Finished())

	assert.True(t, haltedFirst.Halt())
	haltedFirst.Finish()
	assert.True(t, haltedFirst.Finished())
	assert.False(t, haltedFirst.Halt())
}
