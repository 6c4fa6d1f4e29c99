package tidy_test

import "testing"

func TestTheProgramOnTheAskPageRuns(t *testing.T) {
	t.Parallel()
	assertShown(t, "docs/ask.md", asModule(t, "docs/ask.md", "main.go", "front.go")("run"))
}
