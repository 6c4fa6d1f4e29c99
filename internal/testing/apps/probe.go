package apps

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/internal/base/wait"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
)

type probe struct {
	process Process
	stderr  io.Writer

	count, rate                         int
	tag, out, say, env, read, failWith  string
	gate, key                           string
	openDelay, work                     time.Duration
	failOpen, crash, vary, spawn, stall bool
	shown                               bool

	total total
}

// total is what the sink has seen.
type total struct {
	Count int `json:"count"`
	Sum   int `json:"sum"`
	// Env and File hold what --show-env and --show-file found.
	Env  string `json:"env,omitempty"`
	File string `json:"file,omitempty"`
}

// Probe is a topology whose flags make it slow, wrong or talkative.
//
//	numbers ── relay ── sum
func Probe(on Process, stderr io.Writer) gale.App {
	p := &probe{process: on, stderr: stderr}
	return gale.App{Name: "probe", Flags: p.declare, Build: p.build, Print: p.print}
}

func (p *probe) declare(f *flag.FlagSet) {
	f.IntVar(&p.count, "count", 0, "emit the numbers from 1 to `N` (default: without end)")
	f.IntVar(&p.rate, "rate", 1000, "emit about `N` numbers a second")
	f.StringVar(&p.out, "out", "", "append \"emitted TAG N\" and \"received TAG N\" to this `file`")
	f.StringVar(&p.tag, "tag", "-", "the `TAG` of those lines")
	f.StringVar(&p.say, "say", "", "print this `text` when the sink opens")
	f.StringVar(&p.env, "show-env", "", "print this `variable` when the sink opens, and put it in the result")
	f.StringVar(&p.read, "show-file", "", "put this `file` in the result")
	f.DurationVar(&p.openDelay, "open-delay", 0, "take this long to open the sink")
	f.DurationVar(&p.work, "work", 0, "take this long to relay a number")
	f.StringVar(&p.gate, "gate", "", "when the sink opens, create \"reached\" in this `folder`, and wait for \"open\" there")
	f.StringVar(&p.failWith, "fail-with", "", "fail every tenth number with this `text`")
	f.StringVar(&p.key, "key", "", "also group the numbers under this `key`, and have every tenth fail with an error that quotes it")
	f.BoolVar(&p.shown, "show-tuples", false, "let the spout show its tuples")
	f.BoolVar(&p.failOpen, "fail-open", false, "fail to open the sink, with --show-env's value in the error")
	f.BoolVar(&p.crash, "crash", false, "exit with 7 when the sink opens")
	f.BoolVar(&p.stall, "stall", false, "never close the sink")
	f.BoolVar(&p.vary, "vary", false, "build another graph in each process")
	f.BoolVar(&p.spawn, "spawn", false, "start a child when the sink opens, and print \"child PID\"")
}

func (p *probe) build(b *topology.Builder, _ []string) error {
	var options []topology.SpoutOption
	if p.shown {
		options = append(options, topology.ShowTuples())
	}
	numbers := topology.AddSpout(b, "numbers", func() *numbers { return &numbers{probe: p} }, options...)
	if p.key != "" {
		addTrespasser(b, numbers, p.key)
	}
	name := "relay"
	if p.vary {
		name = fmt.Sprint("relay-", p.process.PID())
	}
	relay := bolt.Map(func(n int) (int, error) {
		time.Sleep(p.work)
		if p.failWith != "" && n%10 == 0 {
			return 0, errors.New(p.failWith)
		}
		return n, nil
	})
	relayed := topology.AddBolt(b, name, numbers.RoundRobin(), relay, topology.Parallelism(2))
	totals := topology.AddOutbox(b, "totals", func(t total) { p.total = t })
	topology.AddSink(b, "sum", relayed.Global(), func() *sum { return &sum{probe: p, totals: totals} })
	return nil
}

func (p *probe) print(w io.Writer, r *gale.Report, _ bool) error {
	return json.NewEncoder(w).Encode(struct {
		total
		*gale.Report
	}{p.total, r})
}

func (p *probe) note(event string, n int) error {
	if p.out == "" {
		return nil
	}
	if err := p.process.Proceed(); err != nil {
		return err
	}
	file, err := os.OpenFile(p.out, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, event, p.tag, n)
	return errors.Join(err, file.Close())
}

type numbers struct {
	*probe
	last int
}

func (s *numbers) Next(c *spout.Call[int]) error {
	const callsPerSecond = 100
	for range max(1, s.rate/callsPerSecond) {
		if s.count > 0 && s.last == s.count {
			return io.EOF
		}
		s.last++
		c.Emit(s.last)
		if err := s.note("emitted", s.last); err != nil {
			return err
		}
	}
	time.Sleep(time.Second / callsPerSecond)
	return nil
}

type sum struct {
	*probe
	totals topology.Outbox[total]
	seen   total
}

func (s *sum) Open(ctx context.Context, _ bolt.Task) error {
	if s.say != "" {
		fmt.Fprintln(s.stderr, s.say)
	}
	if s.env != "" {
		s.seen.Env = os.Getenv(s.env)
		fmt.Fprintf(s.stderr, "%s=%s\n", s.env, s.seen.Env)
	}
	if s.read != "" {
		text, err := os.ReadFile(s.read)
		if err != nil {
			return err
		}
		s.seen.File = string(text)
	}
	if s.spawn {
		child := exec.Command("/bin/sleep", "600")
		if err := child.Start(); err != nil {
			return err
		}
		fmt.Fprintln(s.stderr, "child", child.Process.Pid)
	}
	if s.crash {
		s.process.Exit(7)
	}
	if s.failOpen {
		return fmt.Errorf("the sink will not open with %q", s.seen.Env)
	}
	if s.gate != "" {
		return passGate(ctx, s.gate)
	}
	wait.For(ctx, s.openDelay)
	return ctx.Err()
}

func passGate(ctx context.Context, dir string) error {
	err := os.WriteFile(filepath.Join(dir, "reached"), nil, 0o600)
	for err == nil {
		if _, err := os.Stat(filepath.Join(dir, "open")); err == nil {
			return nil
		}
		wait.For(ctx, 10*time.Millisecond)
		err = ctx.Err()
	}
	return err
}

func (s *sum) Execute(_ *bolt.SinkCall, n int) error {
	s.seen.Count++
	s.seen.Sum += n
	return s.note("received", n)
}

func (s *sum) EndEpoch(c *bolt.SinkCall, e bolt.Epoch) error {
	if !e.Last {
		return nil
	}
	return s.totals.Send(c.Context(), s.seen)
}

func (s *sum) Close() error {
	if s.stall {
		ctx := s.process.Context()
		wait.For(ctx, time.Hour)
		return errors.Join(ctx.Err(), errors.New("the sink has stalled"))
	}
	return nil
}
