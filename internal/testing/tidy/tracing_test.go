package tidy_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The program needs a collector, so it is only compiled. The tests of otelgale run the same set-up.
func TestTheProgramOnTheTracingPageBuilds(t *testing.T) {
	t.Parallel()
	program := strings.Replace(fenced(t, "docs/tracing.md", "go")[0], "package main", "package shop", 1)
	newModule(t, map[string]string{"shop.go": program})("build")
}

func TestTheTracingPageDescribesEveryAttribute(t *testing.T) {
	keys := regexp.MustCompile(`attribute.Key = "(.*)"`).FindAllStringSubmatch(read(t, "otelgale/span.go"), -1)
	require.NotEmpty(t, keys)
	page := prose(t, "docs/tracing.md")
	for _, key := range keys {
		assert.Contains(t, page, "`"+key[1]+"`")
	}
}
