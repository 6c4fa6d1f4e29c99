package tidy_test

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// step is the program of the services page at one of its console blocks.
type step struct {
	files   map[string]string
	console string
}

// followServices returns the steps of the services page, and the files as they are at its end. The first line of a Go
// or diff block names its file.
func followServices(t *testing.T) (steps []step, files map[string]string) {
	files = map[string]string{}
	for _, block := range regexp.MustCompile("(?s)```(go|diff|console)\n(.*?)```").FindAllStringSubmatch(read(t, "docs/services.md"), -1) {
		first, rest, _ := strings.Cut(block[2], "\n")
		switch name := strings.TrimLeft(first, "/ "); block[1] {
		case "go":
			files[name] = rest
		case "diff":
			files[name] = patched(t, files[name], rest)
		case "console":
			steps = append(steps, step{maps.Clone(files), block[2]})
		}
	}
	return steps, files
}

// patched applies hunks that have no line numbers.
func patched(t *testing.T, text, hunks string) string {
	for _, hunk := range strings.Split(hunks, "@@\n")[1:] {
		var before, after string
		for line := range strings.Lines(hunk) {
			if line[0] != '+' {
				before += line[1:]
			}
			if line[0] != '-' {
				after += line[1:]
			}
		}
		require.Equal(t, 1, strings.Count(text, before), "this must fit in one place:\n%s", hunk)
		text = strings.Replace(text, before, after, 1)
	}
	return text
}

// buildSteps links all steps into one program, which runs the step that STEP names and listens at ADDRESS.
func buildSteps(t *testing.T, steps []step) (program string) {
	files := map[string]string{}
	var imports, mains strings.Builder
	adapt := strings.NewReplacer("package main", "package step", `"127.0.0.1:8080"`, "address")
	for i, s := range steps {
		dir := fmt.Sprint("step", i)
		for name, text := range s.files {
			files[path.Join(dir, name)] = adapt.Replace(text)
		}
		files[dir+"/export.go"] = "package step\nimport \"os\"\nvar Main, address = main, os.Getenv(\"ADDRESS\")\n"
		fmt.Fprintf(&imports, "import %s %q\n", dir, "example.com/docs/"+dir)
		fmt.Fprintf(&mains, "\"%d\": %s.Main,\n", i, dir)
	}
	files["main.go"] = fmt.Sprintf("package main\nimport \"os\"\n%sfunc main() { map[string]func(){\n%s}[os.Getenv(\"STEP\")]() }\n", &imports, &mains)
	program = filepath.Join(t.TempDir(), "steps")
	newModule(t, files)("build", "-o", program)
	return program
}

// runStep starts a step's server until the test ends.
func runStep(t *testing.T, program string, step int) (url string) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	cmd.Env = append(os.Environ(), fmt.Sprint("STEP=", step), "ADDRESS="+free.Addr().String(), "TMPDIR="+cmd.Dir)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
	return "http://" + free.Addr().String()
}

func TestEachStepOfTheServicesPageAnswersAsShown(t *testing.T) {
	t.Parallel()
	steps, _ := followServices(t)
	program := buildSteps(t, steps)
	curl := regexp.MustCompile(`\$ curl \S+/quote (?:-H 'Gale-Timeout: (\w+)' )?-d '(.*)'\n(.*\n)`)
	for i, s := range steps {
		t.Run(fmt.Sprint("step ", i+1), func(t *testing.T) {
			url, requests := runStep(t, program, i), curl.FindAllStringSubmatch(s.console, -1)
			require.NotEmpty(t, requests)
			for _, shown := range requests {
				// It is asked again while it starts, and if a busy machine makes it miss a deadline.
				require.EventuallyWithT(t, func(c *assert.CollectT) {
					request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/quote", strings.NewReader(shown[2]))
					require.NoError(c, err)
					request.Header.Set("Gale-Timeout", shown[1])
					response, err := http.DefaultClient.Do(request)
					require.NoError(c, err)
					defer func() { _ = response.Body.Close() }()
					body, _ := io.ReadAll(response.Body)
					assert.Equal(c, shown[3], string(body))
				}, time.Minute, 50*time.Millisecond, shown[0])
			}
		})
	}
}

func TestTheServicesPagePassesItsTestAndItsFrontEndCompiles(t *testing.T) {
	t.Parallel()
	_, files := followServices(t)
	require.Contains(t, files, "front/main.go")
	files["front/main.go"] = strings.Replace(files["front/main.go"], "package main", "package front", 1)
	files["front.go"] = "package main\nimport _ \"example.com/docs/front\"\n"
	assert.Contains(t, newModule(t, files)("test", "-v", "-vet=off"), "--- PASS: TestEveryParcelIsQuotedInTime")
}
