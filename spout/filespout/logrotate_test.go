//go:build unix

package filespout_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// logrotate returns a function that has the real program rotate app.log. Without that the test is skipped, unless
// GALE_NEED_LOGROTATE is set.
func (f folder) logrotate(directives string) func() {
	program, err := exec.LookPath("logrotate")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/logrotate")
	}
	if err != nil {
		require.Empty(f.t, os.Getenv("GALE_NEED_LOGROTATE"), "GALE_NEED_LOGROTATE is set: %v", err)
		f.t.Skip("logrotate is not installed")
	}
	own := folder{f.t, f.t.TempDir()}
	require.NoError(f.t, os.Chmod(f.dir, 0o700)) // logrotate refuses a folder that others may write to
	own.append("conf", fmt.Sprintf("%q {\nrotate 99\n%s\n}\n", f.path("app.log"), strings.ReplaceAll(directives, " ", "\n")))
	return func() {
		out, err := exec.CommandContext(f.t.Context(), program, "--force", "--state", own.path("status"), own.path("conf")).CombinedOutput()
		require.NoError(f.t, err, "%s", out)
	}
}

func TestLogrotateLosesAndRepeatsNothing(t *testing.T) {
	for _, directives := range []string{"create", "create compress", "nocreate compress delaycompress", "copytruncate", "copytruncate compress"} {
		for _, pattern := range []string{"app.log", "app.log*"} {
			t.Run(directives+" "+pattern, func(t *testing.T) {
				f := newFolder(t)
				rotate, saved := f.logrotate(directives), setup{State: t.TempDir()}
				var written []string
				write := func() {
					lines := numbered(fmt.Sprint(len(written), "-"), 300)
					f.append("app.log", strings.Join(lines, "\n")+"\n")
					written = append(written, lines...)
				}
				rotateThrice := func() {
					for range 3 {
						write()
						rotate()
					}
					write()
				}

				write()
				first := f.read(config{Follow: true}, saved, pattern)
				first.Await(t, len(written))
				rotateThrice()
				first.Await(t, len(written))
				require.NoError(t, first.Drain())

				rotateThrice()
				second := f.read(config{Follow: true}, saved, pattern)
				second.Await(t, len(written)-len(first.Values()))
				require.NoError(t, second.Drain())
				assert.Empty(t, miscounted(written, append(first.Values(), second.Values()...)))
				assert.Zero(t, first.Report().Outcomes.Lost+second.Report().Outcomes.Lost)
			})
		}
	}
}
