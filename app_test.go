package gale

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/cli/appcmd"
	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

// result is all that a call of Main did.
type result struct {
	status, executors int
	stdout, stderr    string
}

func call(app App, args ...string) result {
	var r result
	var stdout, stderr strings.Builder
	commands := app.commands()
	commands.Tune = func(_ *spec.Spec, workers, slots int) func() {
		r.executors = workers * slots
		return func() {}
	}
	r.status = appcmd.Run(context.Background(), commands, args, &stdout, &stderr)
	r.stdout, r.stderr = stdout.String(), stderr.String()
	return r
}

func appOf(build func(*topology.Builder)) App {
	return App{Name: "demo", Build: func(b *topology.Builder, _ []string) error {
		build(b)
		return nil
	}}
}

// echo prints its arguments, and those of its own flags that were given.
func echo() App {
	var flags *flag.FlagSet
	var arguments []string
	return App{
		Name: "demo", Usage: "[WORD...]", Summary: "Demo repeats words.",
		Flags: func(f *flag.FlagSet) {
			flags = f
			f.Int("top", 10, "keep the first `N`")
			f.Bool("loud", false, "shout")
		},
		Build: func(b *topology.Builder, args []string) error {
			if arguments = args; len(args) > 4 {
				return Usagef("%d words are too many", len(args))
			}
			hooks{}.fedBy(one)(b)
			return nil
		},
		Print: func(w io.Writer, r *Report, asJSON bool) error {
			flags.Visit(func(f *flag.Flag) { fmt.Fprintf(w, "%s=%s ", f.Name, f.Value) })
			_, err := fmt.Fprint(w, arguments, r.Outcomes.Complete, asJSON)
			return err
		},
	}
}

func TestFlagsGoAnywhere(t *testing.T) {
	assert.Equal(t, result{executors: 3 * 2, stdout: "loud=true top=3 [a - b --json] 1 true"},
		call(echo(), "--loud", "a", "--top", "3", "-", "--workers=3", "b", "--slots", "2", "--json", "--", "--json"))
	assert.Equal(t, result{executors: 2, stdout: "[graph] 1 false"}, call(echo(), "--slots", "1", "run", "graph"))
}

func TestWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"--nope":             "unknown flag: --nope",
		"--top many":         `invalid argument "many" for "--top"`,
		"--top":              "flag needs an argument: --top",
		"--workers 0":        "--workers is 0; choose from 1 to 1024",
		"--slots 0":          "--slots is 0; choose from 1 to 4096",
		"--budgets even":     `--budgets is "even"; choose forking or static`,
		"--timing=":          `--timing is ""; choose leased or per-tuple`,
		"--format dot":       "unknown flag: --format",
		"graph --format svg": `--format is "svg"; choose text, dot or json`,
		"a b c d e":          "5 words are too many",
		"--\x1b[2J":          `unknown flag: --\x1b[2J`,
	} {
		r := call(echo(), strings.Fields(args)...)
		assert.Equal(t, exit.Usage, r.status, args)
		assert.Empty(t, r.stdout, args)
		assert.Contains(t, r.stderr, "demo: "+want)
		assert.Contains(t, r.stderr, " --help' for usage.\n")
	}
	r := call(appOf(hooks{}.fedBy(one)), "grpah")
	assert.Equal(t, exit.Usage, r.status)
	assert.Contains(t, r.stderr, `"grpah" is not a command`)
}

func TestHelp(t *testing.T) {
	r := call(echo(), "--help")
	assert.Equal(t, exit.Done, r.status)
	assert.Empty(t, r.stderr)
	for _, want := range []string{"Demo repeats words.", "demo [WORD...]", "graph ", "--top N ", "(default 10)", "--workers N "} {
		assert.Contains(t, r.stdout, want)
	}
}

func TestExitStatuses(t *testing.T) {
	clashing := echo()
	clashing.Flags = func(f *flag.FlagSet) { f.Bool("json", false, "") }
	unprintable := echo()
	unprintable.Print = func(io.Writer, *Report, bool) error { return errCause }
	for name, c := range map[string]struct {
		app            App
		status         int
		stdout, stderr string
	}{
		"done":     {appOf(hooks{}.fedBy(one)), exit.Done, "^Level 100% over 1 root", "^$"},
		"withheld": {appOf(func(b *topology.Builder) { halfRejected(b, new(int)) }), exit.Withheld, "^Level 50% ", "^demo: a result was withheld"},
		"spoiled":  {appOf(hooks{endEpoch: errCause}.fedBy(one)), exit.Error, "^Level", `^demo: "sink" failed in Tick, EndEpoch`},
		"failed":   {appOf(hooks{open: func(context.Context) error { return errCause }}.fedBy(one)), exit.Error, "^$", "^demo: .*the cause\n$"},
		"invalid":  {appOf(func(*topology.Builder) {}), exit.Error, "^$", "there is no spout"},
		"no app":   {App{}, exit.Error, "^$", "needs a Name and a Build"},
		"clash":    {clashing, exit.Error, "^$", "defines the flag --json"},
		"print":    {unprintable, exit.Error, "^$", "^demo: the cause\n$"},
	} {
		t.Run(name, func(t *testing.T) {
			r := call(c.app)
			assert.Equal(t, c.status, r.status)
			assert.Regexp(t, c.stdout, r.stdout)
			assert.Regexp(t, c.stderr, r.stderr)
		})
	}
}

func TestJSONIsOneDocument(t *testing.T) {
	r := call(appOf(hooks{}.fedBy(one)), "--json", "--verbose")
	var report Report
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &report))
	assert.EqualValues(t, 1, report.Outcomes.Complete)
	assert.Contains(t, r.stderr, "a submission is finished")
}

func TestOnlyGivenFlagsOverrideBuild(t *testing.T) {
	app := appOf(func(b *topology.Builder) {
		b.Set(topology.Workers(3), topology.Budgets(topology.Static), topology.Timing(topology.PerTuple))
		hooks{}.fedBy(one)(b)
	})
	assert.Contains(t, call(app, "graph").stdout, "3 workers, static budgets, per-tuple timing")
	assert.Contains(t, call(app, "graph", "--workers", "1", "--timing", "leased").stdout, "1 worker, static budgets, leased timing")
	assert.Contains(t, call(app, "--budgets", "forking", "graph").stdout, "3 workers, forking budgets, per-tuple timing")
}

func TestWarningIsPrintedOnce(t *testing.T) {
	var last *Report
	app := appOf(func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "numbers", spout.Of(one), topology.Deadline(time.Millisecond))
		topology.AddSink(b, "slow", numbers.Shuffle(), bolt.Each(discard), topology.Length(time.Second))
	})
	app.Progress = func(r *Report) { last = r }
	r := call(app)
	assert.Equal(t, exit.Done, r.status)
	assert.Regexp(t, `^demo: warning: the roots of "numbers" have 1ms but need 1s, on the path numbers -> slow; .*\n$`, r.stderr)
	assert.Len(t, last.Warnings, 1)
	assert.EqualValues(t, 1, last.Outcomes.Settled())
}

func TestTheEndOfAContextDrainsACommand(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	app := appOf(func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "numbers", spout.Of(endless))
		topology.AddSink(b, "sink", numbers.Shuffle(), bolt.Each(func(int) error { cancel(); return nil }))
	})
	var stdout, stderr strings.Builder
	assert.Equal(t, exit.Done, app.Run(ctx, nil, &stdout, &stderr))
	assert.Contains(t, stdout.String(), "drained before the input ended")
	assert.Empty(t, stderr.String())
}

// stubborn says when tuples flow. With --stuck, its sink then never returns, so it cannot drain.
func stubborn() App {
	var stuck bool
	app := appOf(func(b *topology.Builder) {
		numbers := topology.AddSpout(b, "numbers", spout.Of(endless))
		flowing := false
		topology.AddSink(b, "sink", numbers.Shuffle(), bolt.Each(func(int) error {
			if !flowing {
				flowing = true
				fmt.Fprintln(os.Stderr, "flowing")
			}
			if stuck {
				select {}
			}
			return nil
		}), topology.HangAfter(time.Hour))
	})
	app.Flags = func(f *flag.FlagSet) { f.BoolVar(&stuck, "stuck", false, "") }
	return app
}
