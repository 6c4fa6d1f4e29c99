package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/testing/program"
)

func TestMain(m *testing.M) {
	if program.IsSelf() {
		main()
	}
	os.Exit(m.Run())
}

// counts runs the program, and returns the lines that hold a count.
func counts(t *testing.T, args ...string) []string {
	r := program.Start(t, program.Self(t, args...)).Exits(0)
	return regexp.MustCompile(`\d+ ".*"`).FindAllString(r.Stdout+r.Stderr, -1)
}

func TestASecondRunCountsOnlyWhatIsNew(t *testing.T) {
	const first = "To be, or\tnot\r\n\nto be,\n"
	file, state := filepath.Join(t.TempDir(), "text"), t.TempDir()
	require.NoError(t, os.WriteFile(file, []byte(first), 0o600))
	assert.ElementsMatch(t, []string{`2 "to"`, `2 "be,"`, `1 "or"`, `1 "not"`}, counts(t, file, "--state", state))

	require.NoError(t, os.WriteFile(file, []byte(first+"or NOT\n"), 0o600))
	assert.ElementsMatch(t, []string{`2 "to"`, `2 "be,"`, `2 "or"`, `2 "not"`}, counts(t, file, "--state", state))
}
