package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// asWordcount makes the test binary run main.
const asWordcount = "GALE_TEST_AS_WORDCOUNT"

func TestMain(m *testing.M) {
	if os.Getenv(asWordcount) != "" {
		main()
	}
	os.Exit(m.Run())
}

// counts runs the program, and returns the lines that hold a count.
func counts(t *testing.T, args ...string) []string {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), asWordcount+"=1")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return regexp.MustCompile(`\d+ ".*"`).FindAllString(string(out), -1)
}

func TestASecondRunCountsOnlyWhatIsNew(t *testing.T) {
	const first = "To be, or\tnot\r\n\nto be,\n"
	file, state := filepath.Join(t.TempDir(), "text"), t.TempDir()
	require.NoError(t, os.WriteFile(file, []byte(first), 0o600))
	assert.ElementsMatch(t, []string{`2 "to"`, `2 "be,"`, `1 "or"`, `1 "not"`}, counts(t, file, "--state", state))

	require.NoError(t, os.WriteFile(file, []byte(first+"or NOT\n"), 0o600))
	assert.ElementsMatch(t, []string{`2 "to"`, `2 "be,"`, `2 "or"`, `2 "not"`}, counts(t, file, "--state", state))
}
