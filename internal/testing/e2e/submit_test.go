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

	"github.com/gale-stream/gale/internal/testing/program"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/outcome"
)

// probeResult is what probe prints.
type probeResult struct {
	Count, Sum int
	Env, File  string
	Drained    bool
	Outcomes   outcome.Ledger
}

func TestSubmitWaitIsLikeALocalRun(test *testing.T) {
	t := onThisMachine(test)
	c, _ := startDev(t, t.TempDir(), "--slots", "8")
	dir := t.TempDir()
	rows := "datetime,CellID,countrycode,smsin,smsout,callin,callout,internet\n"
	for i := range 3000 {
		rows += fmt.Sprintf("2013-11-0%d 00:00:00,%d,39,0.%d,1,%d,,%d.5\n", 1+i%3, i%47, i, i%5, i%11)
	}
	fileWith(t, dir, "some/rows.csv", rows)
	fileWith(t, dir, "some/bad.csv", rows+strings.Repeat("2013-11-01 00:00:00,7,39,-1,,,,\n", 1000))

	both := func(c cluster, name string, args ...string) (here, there program.Result) {
		local := c.command("mobile", args...)
		submit := c.command("mobile", append([]string{"submit", "--wait", "--name", name}, args...)...)
		local.dir, submit.dir = dir, dir
		return run(c.t, local), run(c.t, submit)
	}
	c.each(test, "a relative path", func(t testbed, c cluster) {
		here, there := both(c, "relative", "some/rows.csv", "--top", "3", "--deadline=0")
		require.Zero(t, there.Status, there.Stderr)
		answer := func(r program.Result) string { return strings.Split(r.Stdout, "\nLevel ")[0] }
		assert.Contains(t, answer(here), "2013-11-03")
		assert.Equal(t, answer(here), answer(there))
		assert.Empty(t, there.Stderr)
	})
	c.each(test, "a withheld result", func(t testbed, c cluster) {
		here, there := both(c, "withheld", "--json", "some/bad.csv", "--deadline=0")
		type document struct {
			Level    float64
			Outcomes outcome.Ledger
			Overall  json.RawMessage
		}
		assert.Equal(t, []int{3, 3}, []int{here.Status, there.Status}, there.Stderr)
		assert.Equal(t, fromJSON[document](t, here.Stdout), fromJSON[document](t, there.Stdout))
		assert.Equal(t, 0.75, fromJSON[document](t, there.Stdout).Level)
	})
	c.each(test, "a second start", func(t testbed, c cluster) {
		args := []string{"--json", "--deadline=0", "--rate=1000", filepath.Join(dir, "some/rows.csv")}
		submit := t.start(c.command("mobile", append([]string{"submit", "--wait", "--name", "twice"}, args...)...))
		c.awaitTopology("twice", "has read rows", func(s *nimbus.Status) bool { return s.Outcomes.Complete > 0 })
		// Only a machine that stalls for seconds lets it finish first.
		rebalanced := run(t, c.command("gale", "rebalance", "twice", "--parallelism", "sms=3")).Status == 0
		there := submit.Wait()
		type document struct{ Days json.RawMessage }
		here := succeed(t, c.command("mobile", "--json", "--deadline=0", args[3]))
		assert.JSONEq(t, string(fromJSON[document](t, here).Days), string(fromJSON[document](t, there.Stdout).Days))
		if rebalanced {
			assert.Contains(t, there.Stderr, "from the last checkpoint")
		}
	})
	c.each(test, "another module", func(t testbed, c cluster) {
		const gale = "github.com/gale-stream/gale"
		// The sources stay where they are, so that the build cache knows the program the next time.
		module := t.TempDir()
		fileWith(t, module, "go.sum", textOf(t, checkout, "go.sum"))
		requirements := fileWith(t, module, "go.mod", strings.Replace(textOf(t, checkout, "go.mod"), gale, "example.com/words", 1)+
			fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", gale, checkout))
		require.NoError(t, program.Build(module, "testdata/outside", "-modfile", requirements))
		words, args := filepath.Join(module, "words"), strings.Fields("-- to be or not to be --wait")
		const want = "map[--wait:1 be:2 not:1 or:1 to:2] 7\n"
		assert.Equal(t, want, succeed(t, c.command(words, args...)))
		assert.Equal(t, want, succeed(t, c.command(words, append([]string{"submit", "--wait"}, args...)...)))
	})
}

func TestAnInterruptDrainsWhatASubmitterWaitsFor(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir())
		submit := t.start(c.probe("endless", "--wait", "--say", "open \x1b[2J"))
		c.awaitFlow("endless")
		submit.Signal(os.Interrupt)
		r := submit.Wait()
		require.Zero(t, r.Status, r.Stderr)
		got := fromJSON[probeResult](t, r.Stdout)
		assert.True(t, got.Drained)
		assert.Positive(t, got.Count)
		assert.Equal(t, outcome.Ledger{Emitted: uint64(got.Count), Complete: uint64(got.Count)}, got.Outcomes)
		assert.Equal(t, got.Count*(got.Count+1)/2, got.Sum)
		assert.Contains(t, r.Stderr, `: open \x1b[2J`)
	})
}

func TestSubmitSaysWhatToDo(t *testing.T) {
	simulated(t, func(t *simulation) {
		c, _ := startDev(t, t.TempDir(), "--slots", "8")
		c.submit("taken", "--rate", "1")

		// Only this differs in what is read of a build for another platform.
		other := strings.Repeat("z", len(runtime.GOARCH))
		foreign := fileWith(t, t.TempDir(), "foreign",
			strings.ReplaceAll(textOf(t, t.binaries["probe"]), "GOARCH="+runtime.GOARCH, "GOARCH="+other))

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
			"stranger": {[]string{"--binary", t.binaries["tally"], "--count=1"}, []string{"unknown flag: --count"}},
		} {
			r := run(t, c.probe(name, f.args...))
			assert.Equal(t, 1, r.Status, name)
			assert.Empty(t, r.Stdout, name)
			for _, want := range f.want {
				assert.Contains(t, r.Stderr, want, name)
			}
			assert.Equal(t, name == "taken", slices.ContainsFunc(c.status().Topologies, func(s *nimbus.Status) bool { return s.Name == name }), name)
		}
	})
}

func TestWorkersGetOnlyWhatTheyAreGiven(test *testing.T) {
	t := onThisMachine(test)
	const inFile, inEnv = "the-secret-of-the-file", "the-secret-of-the-variable"
	dir, secrets := t.TempDir(), t.TempDir()
	fileWith(t, secrets, "TOKEN", inFile+"\n")
	c := cluster{t: t, file: filepath.Join(dir, "cluster.json")}
	cmd := command("gale", "dev", "--dir", dir, "--slots", "8", "--secrets", secrets, "--secret-env", "PASSWORD")
	cmd.env = []string{"PASSWORD=" + inEnv, "PRIVATE=the supervisor's"}
	dev := t.start(cmd)
	c.awaitFile(dev)
	fileWith(t, secrets, "CLUSTER", textOf(t, c.file))

	test.Run("given", func(test *testing.T) {
		shown := func(c cluster, name string, args ...string) probeResult {
			return fromJSON[probeResult](c.t, succeed(c.t, c.probe(name, append(args, "--wait", "--count=1")...)))
		}
		c.each(test, "a variable and a file", func(t testbed, c cluster) {
			path := fileWith(t, t.TempDir(), "settings.txt", "a setting")
			got := shown(c, "both", "--env", "COLOUR=red, or=blue", "--show-env", "COLOUR", "--file", path, "--show-file", "settings.txt")
			assert.Equal(t, []string{"red, or=blue", "a setting"}, []string{got.Env, got.File})
		})
		c.each(test, "nothing", func(t testbed, c cluster) {
			assert.Empty(t, shown(c, "nothing", "--show-env", "PRIVATE").Env)
		})
		c.each(test, "a secret", func(t testbed, c cluster) {
			assert.Equal(t, inFile, shown(c, "token", "--secret", "TOKEN", "--show-env", "TOKEN").Env)
			assert.Contains(t, c.gale("logs", "token"), "TOKEN=[secret]\n")
		})
		c.each(test, "a secret in an error", func(t testbed, c cluster) {
			r := run(t, c.probe("leaky", "--secret", "PASSWORD", "--show-env", "PASSWORD", "--fail-open"))
			assert.Contains(t, r.Stderr, `will not open with "[secret]"`)
		})
		c.each(test, "the credential", func(t testbed, c cluster) {
			assert.Contains(t, run(t, c.probe("greedy", "--secret", "CLUSTER")).Stderr, "holds the supervisor's own credential")
		})
	})

	c.submit("running", "--secret", "TOKEN", "--secret", "PASSWORD", "--show-env", "PASSWORD")
	seen := c.gale("status", "--json", "--all") + c.gale("status", "leaky") + c.gale("logs", "leaky") + c.gale("logs", "running")
	credential := fromJSON[struct{ Credential string }](t, textOf(t, c.file)).Credential
	if runtime.GOOS == "linux" {
		for _, pid := range workerPIDs(c.awaitFlow("running")) {
			args, env := textOf(t, fmt.Sprintf("/proc/%d/cmdline", pid)), textOf(t, fmt.Sprintf("/proc/%d/environ", pid))
			assert.Contains(t, env, "PASSWORD="+inEnv)
			assert.NotContains(t, args+env, credential)
			seen += args
		}
	}
	seen += dev.Stop().Stderr
	assert.NotContains(t, seen, "the-secret-of")
	assert.NotContains(t, seen, credential)
	require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			assert.Equal(t, -1, strings.Index(textOf(t, path), "the-secret-of"), path)
		}
		return err
	}))
}
