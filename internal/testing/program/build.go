package program

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
)

// Build builds the main package in the folder source, with further flags of the go command, and puts
// the program in the folder at the absolute path into. It fetches nothing.
func Build(into, source string, flags ...string) error {
	flags = append([]string{"-buildvcs=false", "-ldflags=-s -w"}, flags...)
	// Unlike go build, go run keeps what it has linked in the build cache.
	args := slices.Concat([]string{"run"}, flags, []string{"-exec", "cp", ".", into})
	if runtime.GOOS == "windows" {
		args = slices.Concat([]string{"build"}, flags, []string{"-o", into, "."})
	}
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = source, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", source, err, out)
	}
	return nil
}
