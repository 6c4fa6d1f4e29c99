//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/programtest"
	"github.com/gale-stream/gale/outcome"
)

// probeResult is what probe prints.
type probeResult struct {
	Count, Sum int
	Env, File  string
	Drained    bool
	Outcomes   outcome.Ledger
}

func fromJSON[T any](t testing.TB, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v), text)
	return v
}

// fileWith writes a file at a path below dir, and returns its whole path.
func fileWith(t testing.TB, dir, path, text string) string {
	path = filepath.Join(dir, path)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func textOf(t testing.TB, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

// each runs a subtest, beside the others, on the same cluster.
func (c cluster) each(t *testing.T, name string, test func(*testing.T, cluster)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, cluster{t: t, file: c.file})
	})
}

func TestSubmitWaitIsLikeALocalRun(t *testing.T) {
	t.Parallel()
	c, _ := startDev(t, t.TempDir(), "--slots", "8")
	dir := t.TempDir()
	rows := "datetime,CellID,countrycode,smsin,smsout,callin,callout,internet\n"
	for i := range 3000 {
		rows += fmt.Sprintf("2013-11-0%d 00:00:00,%d,39,0.%d,1,%d,,%d.5\n", 1+i%3, i%47, i, i%5, i%11)
	}
	fileWith(t, dir, "some/rows.csv", rows)
	fileWith(t, dir, "some/bad.csv", rows+strings.Repeat("2013-11-01 00:00:00,7,39,-1,,,,\n", 1000))

	both := func(c cluster, name string, args ...string) (here, there result) {
		local := c.command("mobile", args...)
		submit := c.command("mobile", append([]string{"submit", "--wait", "--name", name}, args...)...)
		local.Dir, submit.Dir = dir, dir
		return run(c.t, local), run(c.t, submit)
	}
	c.each(t, "a relative path", func(t *testing.T, c cluster) {
		here, there := both(c, "relative", "some/rows.csv", "--top", "3", "--deadline=0")
		require.Zero(t, there.status, there.stderr)
		answer := func(r result) string { return strings.Split(r.stdout, "\nLevel ")[0] }
		assert.Contains(t, answer(here), "2013-11-03")
		assert.Equal(t, answer(here), answer(there))
		assert.Empty(t, there.stderr)
	})
	c.each(t, "a withheld result", func(t *testing.T, c cluster) {
		here, there := both(c, "withheld", "--json", "some/bad.csv", "--deadline=0")
		type document struct {
			Level    float64
			Outcomes outcome.Ledger
			Overall  json.RawMessage
		}
		assert.Equal(t, []int{3, 3}, []int{here.status, there.status}, there.stderr)
		assert.Equal(t, fromJSON[document](t, here.stdout), fromJSON[document](t, there.stdout))
		assert.Equal(t, 0.75, fromJSON[document](t, there.stdout).Level)
	})
	c.each(t, "a second start", func(t *testing.T, c cluster) {
		args := []string{"--json", "--deadline=0", "--rate=1000", filepath.Join(dir, "some/rows.csv")}
		submit := start(t, c.command("mobile", append([]string{"submit", "--wait", "--name", "twice"}, args...)...))
		c.awaitTopology("twice", "has read rows", func(s topologyStatus) bool { return s.Outcomes.Complete > 0 })
		// Only a machine that stalls for seconds lets it finish first.
		rebalanced := run(t, c.command("gale", "rebalance", "twice", "--parallelism", "sms=3")).status == 0
		there := submit.wait()
		type document struct{ Days json.RawMessage }
		here := succeed(t, c.command("mobile", "--json", "--deadline=0", args[3]))
		assert.JSONEq(t, string(fromJSON[document](t, here).Days), string(fromJSON[document](t, there.stdout).Days))
		if rebalanced {
			assert.Contains(t, there.stderr, "from the last checkpoint")
		}
	})
	c.each(t, "another module", func(t *testing.T, c cluster) {
		const gale = "github.com/gale-stream/gale"
		module := t.TempDir()
		fileWith(t, module, "main.go", textOf(t, "testdata/outside/main.go"))
		fileWith(t, module, "go.sum", textOf(t, checkout, "go.sum"))
		fileWith(t, module, "go.mod", strings.Replace(textOf(t, checkout, "go.mod"), gale, "example.com/words", 1)+
			fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", gale, checkout))
		require.NoError(t, programtest.Go(module, "build"))
		words, args := filepath.Join(module, "words"), strings.Fields("-- to be or not to be --wait")
		const want = "map[--wait:1 be:2 not:1 or:1 to:2] 7\n"
		assert.Equal(t, want, succeed(t, c.command(words, args...)))
		assert.Equal(t, want, succeed(t, c.command(words, append([]string{"submit", "--wait"}, args...)...)))
	})
	c.each(t, "an interrupt", func(t *testing.T, c cluster) {
		submit := start(t, c.probe("endless", "--wait", "--say", "open \x1b[2J"))
		c.awaitFlow("endless")
		submit.signal(os.Interrupt)
		r := submit.wait()
		require.Zero(t, r.status, r.stderr)
		got := fromJSON[probeResult](t, r.stdout)
		assert.True(t, got.Drained)
		assert.Positive(t, got.Count)
		assert.Equal(t, outcome.Ledger{Emitted: uint64(got.Count), Complete: uint64(got.Count)}, got.Outcomes)
		assert.Equal(t, got.Count*(got.Count+1)/2, got.Sum)
		assert.Contains(t, r.stderr, `: open \x1b[2J`)
	})
}

func TestSubmitSaysWhatToDo(t *testing.T) {
	t.Parallel()
	c, _ := startDev(t, t.TempDir(), "--slots", "8")
	c.submit("taken", "--rate", "1")

	// Building for another platform would take minutes, and only this differs in what is read.
	other := strings.Repeat("z", len(runtime.GOARCH))
	foreign := fileWith(t, t.TempDir(), "foreign",
		strings.ReplaceAll(textOf(t, programs, "probe"), "GOARCH="+runtime.GOARCH, "GOARCH="+other))

	for name, f := range map[string]struct{ args, want []string }{
		"taken":    {nil, []string{"taken", "--replace"}},
		"platform": {[]string{"--binary", foreign}, []string{"/" + other, "GOARCH=" + runtime.GOARCH + " go build", "--binary"}},
		"slots":    {[]string{"--slots", "9"}, []string{"slots", "supervisor"}},
		"graph":    {[]string{"--vary"}, []string{`missing: bolt "relay-`, `extra: bolt "relay-`}},
		"crash":    {[]string{"--crash", "--say", "last words"}, []string{"exit status 7", "last words"}},
		"open":     {[]string{"--fail-open", "--wait"}, []string{"the sink will not open"}},
		"file":     {[]string{"--show-file", "nowhere.txt"}, []string{"nowhere.txt", "--file PATH"}},
		"secret":   {[]string{"--secret", "HOME"}, []string{"there is no secret HOME", "--secret-env HOME"}},
		"slow":     {[]string{"--open-delay", "1h", "--ready-within", "1s"}, []string{"--ready-within", "withdrawn"}},
		"slower":   {[]string{"--open-delay", "1h", "--ready-within", "1s", "--wait"}, []string{"--ready-within", "withdrawn"}},
		"stranger": {[]string{"--binary", filepath.Join(programs, "mobile"), "--count=1"}, []string{"unknown flag: --count"}},
	} {
		c.each(t, name, func(t *testing.T, c cluster) {
			r := run(t, c.probe(name, f.args...))
			assert.Equal(t, 1, r.status)
			assert.Empty(t, r.stdout)
			for _, want := range f.want {
				assert.Contains(t, r.stderr, want)
			}
			assert.Equal(t, name == "taken", slices.ContainsFunc(c.status().Topologies, func(s topologyStatus) bool { return s.Name == name }))
		})
	}
}

func TestWorkersGetOnlyWhatTheyAreGiven(t *testing.T) {
	t.Parallel()
	const inFile, inEnv = "the-secret-of-the-file", "the-secret-of-the-variable"
	dir, secrets := t.TempDir(), t.TempDir()
	fileWith(t, secrets, "TOKEN", inFile+"\n")
	c := cluster{t: t, file: filepath.Join(dir, "cluster.json")}
	cmd := command(t, "gale", "dev", "--dir", dir, "--slots", "8", "--secrets", secrets, "--secret-env", "PASSWORD")
	cmd.Env = append(cmd.Env, "PASSWORD="+inEnv, "PRIVATE=the supervisor's")
	dev := start(t, cmd)
	c.awaitFile(dev)
	fileWith(t, secrets, "CLUSTER", textOf(t, c.file))

	t.Run("given", func(t *testing.T) {
		shown := func(c cluster, name string, args ...string) probeResult {
			return fromJSON[probeResult](c.t, succeed(c.t, c.probe(name, append(args, "--wait", "--count=1")...)))
		}
		c.each(t, "a variable and a file", func(t *testing.T, c cluster) {
			path := fileWith(t, t.TempDir(), "settings.txt", "a setting")
			got := shown(c, "both", "--env", "COLOUR=red, or=blue", "--show-env", "COLOUR", "--file", path, "--show-file", "settings.txt")
			assert.Equal(t, []string{"red, or=blue", "a setting"}, []string{got.Env, got.File})
		})
		c.each(t, "nothing", func(t *testing.T, c cluster) {
			assert.Empty(t, shown(c, "nothing", "--show-env", "PRIVATE").Env)
		})
		c.each(t, "a secret", func(t *testing.T, c cluster) {
			assert.Equal(t, inFile, shown(c, "token", "--secret", "TOKEN", "--show-env", "TOKEN").Env)
			assert.Contains(t, c.gale("logs", "token"), "TOKEN=[secret]\n")
		})
		c.each(t, "a secret in an error", func(t *testing.T, c cluster) {
			r := run(t, c.probe("leaky", "--secret", "PASSWORD", "--show-env", "PASSWORD", "--fail-open"))
			assert.Contains(t, r.stderr, `will not open with "[secret]"`)
		})
		c.each(t, "the credential", func(t *testing.T, c cluster) {
			assert.Contains(t, run(t, c.probe("greedy", "--secret", "CLUSTER")).stderr, "holds the supervisor's own credential")
		})
	})

	c.submit("running", "--secret", "TOKEN", "--secret", "PASSWORD", "--show-env", "PASSWORD")
	seen := c.gale("status", "--json", "--all") + c.gale("status", "leaky") + c.gale("logs", "leaky") + c.gale("logs", "running")
	credential := fromJSON[struct{ Credential string }](t, textOf(t, c.file)).Credential
	if runtime.GOOS == "linux" {
		for _, pid := range c.awaitFlow("running").pids() {
			args, env := textOf(t, fmt.Sprintf("/proc/%d/cmdline", pid)), textOf(t, fmt.Sprintf("/proc/%d/environ", pid))
			assert.Contains(t, env, "PASSWORD="+inEnv)
			assert.NotContains(t, args+env, credential)
			seen += args
		}
	}
	seen += dev.stop().stderr
	assert.NotContains(t, seen, "the-secret-of")
	assert.NotContains(t, seen, credential)
	require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			assert.Equal(t, -1, strings.Index(textOf(t, path), "the-secret-of"), path)
		}
		return err
	}))
}
