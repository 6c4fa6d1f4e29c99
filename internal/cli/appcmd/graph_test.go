package appcmd

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDotTextIsEscaped(t *testing.T) {
	assert.Equal(t, `"a\"b\\\n\\x1b"`, dotText(`a"b\`, "\x1b"))
}
