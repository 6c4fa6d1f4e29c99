package appcmd

import (
	"flag"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gale-stream/gale/internal/cli/exit"
	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/control/local"
	"github.com/gale-stream/gale/internal/spec"
	"github.com/gale-stream/gale/topology"
)

// flags holds the flags that gale.Main defines.
type flags struct {
	workers, slots          int
	budgets, timing, format string
	capture                 string
	recovery, state         string
	ui                      local.UI
	dropState               []string
	json, verbose, fresh    bool
	submit                  submitFlags

	set *pflag.FlagSet
	// given holds the app's flags as they were given, and hidden names one that submit's would hide.
	given  []givenFlag
	hidden string
}

type givenFlag struct{ name, value string }

// define gives the commands their flags, and the app's.
func (f *flags) define(root, graph, submit *cobra.Command, defineOwn func(*flag.FlagSet)) (err error) {
	f.set = root.PersistentFlags()
	own := flag.NewFlagSet(root.Name(), flag.ContinueOnError)
	own.SetOutput(io.Discard)
	if defineOwn != nil {
		defineOwn(own)
	}
	shared := pflag.NewFlagSet("", pflag.ContinueOnError)
	shared.IntVar(&f.workers, "workers", 0, "run `N` workers (default 2, unless the program sets it)")
	shared.IntVar(&f.slots, "slots", 0, "give each worker `N` executors (default: the CPUs, divided between the workers; 1 on a cluster)")
	shared.StringVar(&f.budgets, "budgets", "", "split deadlines by this `RULE`: forking or static")
	shared.StringVar(&f.timing, "timing", "", "get budgets in this `MODE`: leased or per-tuple")
	shared.StringVar(&f.recovery, "recovery", "", "recover from a worker's death in this `MODE`: continue or rewind (default: rewind if a waiting spout can resume)")
	shared.StringVar(&f.state, "state", "", "keep a local run's checkpoints in this `FOLDER`, and resume from them")
	shared.StringArrayVar(&f.dropState, "drop-state", nil, "discard the stored state of this `COMPONENT`, or one field of it as COMPONENT:FIELD; may be repeated")
	shared.BoolVar(&f.fresh, "fresh", false, "discard all stored state, and read its records again")
	shared.StringVar(&f.ui.Address, "ui", "", "serve the dashboard and /metrics of a local run at `ADDRESS`, such as :8080")
	shared.StringVar(&f.ui.CredentialFile, "ui-credential", "", "accept the read-only bearer token in this `FILE` there; it is made if it does not exist")
	shared.StringVar(&f.capture, "capture", "", "after the run, write a scenario for 'gale simulate' to this `FILE`")
	shared.BoolVar(&f.json, "json", false, "print one JSON document")
	shared.BoolVar(&f.verbose, "verbose", false, "log what the cluster does, on standard error")
	shared.BoolP("help", "h", false, "print this help")
	graph.Flags().StringVar(&f.format, "format", "text", "print the graph as `FORMAT`: text, dot or json")
	submit.Flags().SortFlags = false
	submit.Flags().AddFlagSet(f.submit.define(root.Name()))

	// The help lists the app's flags first.
	f.set.SortFlags, shared.SortFlags, root.Flags().SortFlags = false, false, false
	own.VisitAll(func(goFlag *flag.Flag) {
		if shared.Lookup(goFlag.Name) != nil || goFlag.Name == "h" {
			err = fmt.Errorf("the program defines the flag --%s, which gale.Main also has; rename it", goFlag.Name)
			return
		}
		if f.submit.set.Lookup(goFlag.Name) != nil {
			f.hidden = goFlag.Name
		}
		adapted := pflag.PFlagFromGoFlag(goFlag)
		adapted.Value = ownValue{Value: adapted.Value, set: own, name: goFlag.Name, given: &f.given}
		f.set.AddFlag(adapted)
	})
	f.set.AddFlagSet(shared)
	return err
}

// ownValue sets an app's flag through its set, so that [flag.FlagSet.Visit] finds it.
type ownValue struct {
	pflag.Value
	set   *flag.FlagSet
	name  string
	given *[]givenFlag
}

func (v ownValue) Set(text string) error {
	*v.given = append(*v.given, givenFlag{v.name, text})
	return v.set.Set(v.name, text)
}

// settings checks the flags that were given, and returns the settings for them alone.
func (f *flags) settings() (settings []topology.Setting, err error) {
	given := f.set.Changed
	if _, err := f.ui.ListenAddress(); given("ui") && err != nil {
		return nil, exit.Usagef("--ui: %w", err)
	}
	if given("ui-credential") && !given("ui") {
		return nil, exit.Usagef("--ui-credential needs --ui")
	}
	if given("slots") && control.ValidSlots(f.slots) != nil {
		return nil, exit.Usagef("--slots is %d; choose from 1 to %d", f.slots, control.MaxSlots)
	}
	if given("workers") {
		if f.workers < 1 || f.workers > spec.MaxWorkers {
			return nil, exit.Usagef("--workers is %d; choose from 1 to %d", f.workers, spec.MaxWorkers)
		}
		settings = append(settings, topology.Workers(f.workers))
	}
	if rule := topology.BudgetRule(f.budgets); given("budgets") {
		if rule != topology.Forking && rule != topology.Static {
			return nil, exit.Usagef("--budgets is %.80q; choose forking or static", rule)
		}
		settings = append(settings, topology.Budgets(rule))
	}
	if timing := topology.TimingMode(f.timing); given("timing") {
		if timing != topology.Leased && timing != topology.PerTuple {
			return nil, exit.Usagef("--timing is %.80q; choose leased or per-tuple", timing)
		}
		settings = append(settings, topology.Timing(timing))
	}
	if mode := topology.RecoveryMode(f.recovery); given("recovery") {
		if mode != topology.Continue && mode != topology.Rewind {
			return nil, exit.Usagef("--recovery is %.80q; choose continue or rewind", mode)
		}
		settings = append(settings, topology.Recovery(mode))
	}
	return settings, nil
}
