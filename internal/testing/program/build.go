package program

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

const module = "github.com/gale-stream/gale/"

// Install puts programs, named by their folders in the module, into dir.
func Install(dir string, programs ...string) error {
	for _, program := range programs {
		// Unlike go build, go run keeps what it has linked in the build cache.
		verb, args := "run", []string{"-exec", "cp", module + program, dir}
		if runtime.GOOS == "windows" {
			verb, args = "build", []string{"-o", dir, module + program}
		}
		if err := Go(".", verb, args...); err != nil {
			return err
		}
	}
	return nil
}

// Go runs a go command that builds, in dir. It fetches nothing.
func Go(dir, verb string, args ...string) error {
	cmd := exec.Command("go", append([]string{verb, "-buildvcs=false", "-ldflags=-s -w"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go %s: %w\n%s", verb, err, out)
	}
	return nil
}
