package appcmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/access"
	"github.com/gale-stream/gale/internal/control/remote"
	"github.com/gale-stream/gale/internal/spec"
)

// submitFlags holds the flags that only submit has.
type submitFlags struct {
	cluster, name, binary string
	env, files, secrets   []string
	wait, replace         bool
	readyWithin           time.Duration
	placement             placementFlags

	set *pflag.FlagSet
}

func (f *submitFlags) define(name string) *pflag.FlagSet {
	f.set = pflag.NewFlagSet("", pflag.ContinueOnError)
	f.set.SortFlags = false
	f.defineTarget(f.set, name)
	f.set.BoolVar(&f.wait, "wait", false, "wait for the end, and print the results as a local run does")
	f.set.BoolVar(&f.replace, "replace", false, "take over from the topology of that name, with its state, once this one is ready")
	f.set.StringVar(&f.binary, "binary", "", "upload this `FILE`, a build for the supervisors' platform (default: this program)")
	f.set.StringArrayVar(&f.env, "env", nil, "give the workers a variable, as `NAME=VALUE`; may be repeated")
	f.set.StringArrayVar(&f.files, "file", nil, "send the file at `PATH` to the workers' folder; may be repeated")
	f.set.StringArrayVar(&f.secrets, "secret", nil, "give the workers the variable `NAME`, from their supervisor's secrets; may be repeated")
	f.set.DurationVar(&f.readyWithin, "ready-within", 2*time.Minute, "withdraw the topology if it has not started after this `TIME`")
	f.placement.define(f.set)
	return f.set
}

// defineTarget defines the flags that submit and results have in common.
func (f *submitFlags) defineTarget(set *pflag.FlagSet, name string) {
	set.StringVar(&f.cluster, "cluster", "", "the cluster `FILE` (default $"+access.Env+")")
	set.StringVar(&f.name, "name", name, "the topology's `NAME` in the cluster")
}

// findCluster settles the cluster file, before a program's variables can change the environment.
func (f *submitFlags) findCluster() { f.cluster = cmp.Or(f.cluster, os.Getenv(access.Env)) }

// program checks the flags, and returns the program that they and the arguments describe.
func (f *flags) program(args []string) (p remote.Program, err error) {
	s := &f.submit
	p = remote.Program{Binary: s.binary, Env: map[string]string{}, Files: s.files, Secrets: s.secrets}
	switch {
	case f.hidden != "":
		return p, fmt.Errorf("the program defines the flag --%s, which submit also has; rename it", f.hidden)
	case !spec.ValidName(s.name):
		return p, exit.Usagef("--name is %.80q; %s", s.name, spec.NameRule)
	case f.state != "":
		return p, exit.Usagef("--state is for a local run; a cluster keeps the checkpoints itself")
	case f.set.Changed("ui"):
		return p, exit.Usagef("--ui is for a local run; a cluster has its own dashboard, see 'gale ui'")
	case s.readyWithin <= 0:
		return p, exit.Usagef("--ready-within is %v; choose a positive time", s.readyWithin)
	}
	for _, variable := range s.env {
		name, value, found := strings.Cut(variable, "=")
		if !found || name == "" {
			return p, exit.Usagef("--env takes NAME=VALUE, not %.80q", variable)
		}
		p.Env[name] = value
	}
	p.Args, err = f.forWorkers(args)
	return p, err
}

// forWorkers returns the command line of the workers. It has none of submit's flags, and names each
// file that is sent along by the name that it has there.
func (f *flags) forWorkers(args []string) (line []string, err error) {
	add := func(prefix, value string) {
		switch sent := func(path string) bool { return filepath.Clean(path) == filepath.Clean(value) }; {
		case slices.ContainsFunc(f.submit.files, sent):
			value = filepath.Base(value)
		case prefix+value == "-", value == "/dev/stdin", strings.HasPrefix(value, "/dev/fd/"), strings.HasPrefix(value, "/proc/self/fd/"):
			err = exit.Usagef("workers cannot read this process's standard input or pipes (%.80q); save it to a file, and name that", value)
		}
		line = append(line, prefix+value)
	}
	for _, given := range f.given {
		add("--"+given.name+"=", given.value)
	}
	for _, name := range []string{"workers", "budgets", "timing", "recovery", "verbose"} {
		if f.set.Changed(name) {
			line = append(line, "--"+name+"="+f.set.Lookup(name).Value.String())
		}
	}
	line = append(line, "--")
	for _, arg := range args {
		add("", arg)
	}
	return line, err
}

// adopt takes on the flags that a program was submitted with, and returns its arguments. If this
// command has any, they must be the same, and are kept: they name the sent files where those are here.
func (f *flags) adopt(program *control.Program, args []string) ([]string, error) {
	values := slices.Clone(args)
	for _, given := range f.given {
		values = append(values, given.value)
	}
	f.submit.files = slices.DeleteFunc(values, func(value string) bool { return program.Files[filepath.Base(value)] == "" })
	given, err := f.forWorkers(args)
	if err != nil {
		return nil, err
	}
	verbose := func(word string) bool { return strings.HasPrefix(word, "--verbose=") }
	given, submitted := slices.DeleteFunc(given, verbose), slices.DeleteFunc(slices.Clone(program.Args), verbose)
	switch {
	case slices.Equal(given, submitted):
		return args, nil
	case !slices.Equal(given, []string{"--"}):
		return nil, exit.Usagef("the topology was submitted with other arguments, %.200q; leave them out, and those are used", submitted)
	}
	if err := f.set.Parse(program.Args); err != nil {
		return nil, fmt.Errorf("the topology was submitted with a flag that this program does not take; use the one that was submitted: %w", err)
	}
	return f.set.Args(), nil
}

var plainWord = regexp.MustCompile(`^[\w./:@%+=,-]+$`)

// shellWord quotes a text for a POSIX shell, if it needs that.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// placementFlags holds the flags of submit that steer placement.
type placementFlags struct {
	control.Steering
	pins []string
	// rebound is nil unless --autoscale is given.
	rebound *spec.Rebound
}

func (f *placementFlags) define(set *pflag.FlagSet) {
	set.StringVar((*string)(&f.Policy), "placement", "", "place by this `POLICY`: fastest (the default), round-robin or worst")
	set.StringVar((*string)(&f.Moves), "moves", "", "`WHEN` nimbus may move it: auto (the default), explore (which also finishes rounds that miss a live deadline) or never")
	set.BoolVar(&f.Benchmark, "benchmark", false, "begin by measuring each component on each class, and print the rates")
	set.StringArrayVar(&f.pins, "pin", nil, "keep a component on some supervisors, as `COMPONENT=NAME,...`; may be repeated")
	set.Func("autoscale", "size it for its load within these `BOUNDS`: MIN-MAX slots, and COMPONENT=MIN-MAX tasks, as in 2-32,parse=1-16; or off",
		func(text string) error {
			rebound, err := spec.ParseRebound(text)
			f.rebound = &rebound
			return err
		})
}

func (f *placementFlags) apply(s *control.Submission) error {
	s.Steering, s.Spec.Components = f.Steering, slices.Clone(s.Spec.Components)
	for _, pin := range f.pins {
		component, supervisors, found := strings.Cut(pin, "=")
		i := s.Spec.Index(component)
		if !found || i < 0 {
			return exit.Usagef("--pin takes COMPONENT=SUPERVISOR for one of the topology's components, not %.80q", pin)
		}
		s.Spec.Components[i].Needs.Pins = strings.Split(supervisors, ",")
	}
	if f.rebound != nil {
		bounds, err := f.rebound.Apply(s.Spec)
		if err != nil {
			return exit.With(exit.Usage, err)
		}
		s.Spec.Bounds = bounds
	}
	if err := errors.Join(s.Spec.Validate(), s.Steering.Validate(&s.Spec)); err != nil {
		return exit.With(exit.Usage, err)
	}
	return nil
}
