package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/cmd/galebench/internal/devcluster"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/topology"
)

const (
	mostSlots = 64

	venueHelp = `The topology runs in this process, as gale.Main would run it. With --cluster it is submitted instead,
with this program as its workers, and has that cluster's checkpoints. --dev does the same on a cluster
like that of gale dev, which it starts in a temporary folder. The clocks of a cluster's machines must agree.`
)

// job is a topology that a worker process can build again from its JSON.
type job interface {
	// name is the name of its benchmark.
	name() string
	add(b *topology.Builder)
}

// buildJob builds the topology of a job that [venue.run] has submitted with these arguments.
func buildJob(args []string, j job) (*topology.Topology, error) {
	if err := json.Unmarshal([]byte(args[1]), j); err != nil {
		return nil, err
	}
	return topology.Build("galebench-"+j.name(), j.add)
}

// venue is where jobs run: in this process, or on a cluster.
type venue struct {
	slots       int
	tcp, dev    bool
	clusterFile string

	// client is set during a visit to a cluster.
	client *nimbus.Client
}

func (v *venue) bindTCP(flags *pflag.FlagSet) {
	flags.BoolVar(&v.tcp, "tcp", false, "reach NATS over loopback TCP, not within the process")
}

func (v *venue) bind(flags *pflag.FlagSet) {
	v.bindTCP(flags)
	flags.StringVar(&v.clusterFile, "cluster", "", "run on worker processes of the cluster that this `file` describes")
	flags.BoolVar(&v.dev, "dev", false, "run on worker processes of a new cluster on this machine")
	flags.IntVar(&v.slots, "slots", 0, "give each worker `N` executors (default: the CPUs, divided between the workers; 1 on a cluster)")
}

func (v *venue) check() error {
	switch {
	case v.dev && v.clusterFile != "":
		return errors.New("--dev starts a cluster of its own; leave out --dev or --cluster")
	case v.tcp && !v.local():
		return errors.New("a cluster always uses TCP; leave out --tcp")
	}
	return within("slots", v.slots, 0, mostSlots)
}

func (v *venue) local() bool { return !v.dev && v.clusterFile == "" }

// visit calls measure, which may run any number of jobs, with the cluster at hand.
func (v *venue) visit(ctx context.Context, measure func() (result, error)) (r result, err error) {
	with := func(client *nimbus.Client) (err error) {
		v.client = client
		r, err = measure()
		return err
	}
	switch {
	case v.local():
		return measure()
	case v.dev:
		dir, err := os.MkdirTemp("", "galebench-")
		if err != nil {
			return nil, err
		}
		err = errors.Join(devcluster.With(ctx, dir, 2*max(v.slots, 4), with), os.RemoveAll(dir))
		return r, err
	}
	client, err := nimbus.Dial(ctx, v.clusterFile)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	err = with(client)
	return r, err
}

// run runs a job to the end of its input, and checks that its ledger balances. A cluster ignores the options, and its
// report has only the level, the outcomes and the warnings.
func (v *venue) run(ctx context.Context, j job, opts ...gale.Option) (*gale.Report, error) {
	if !v.local() {
		return v.submit(ctx, j)
	}
	if v.tcp {
		opts = append(opts, gale.OverTCP())
	}
	if v.slots > 0 {
		opts = append(opts, gale.Slots(v.slots))
	}
	return run(ctx, j.add, opts...)
}

func (v *venue) submit(ctx context.Context, j job) (*gale.Report, error) {
	t, err := topology.Build("galebench-"+j.name(), j.add)
	arg, jsonErr := json.Marshal(j)
	if err = cmp.Or(err, jsonErr); err != nil {
		return nil, err
	}
	s, err := v.client.Run(ctx, nimbus.Submission{Topology: t, Args: []string{j.name(), string(arg)}, Slots: v.slots, Fresh: true})
	switch {
	case err != nil:
		return nil, err
	case s.Drained || s.Restarts > 0:
		return nil, fmt.Errorf("the topology was stopped or lost a worker, so its time says nothing: %v", s)
	case s.Outcomes.InFlight() != 0 || s.Outcomes.Lost != 0 || s.Outcomes.Failed != 0:
		return nil, fmt.Errorf("roots have failed or are unaccounted for: %+v", s.Outcomes)
	}
	r := &gale.Report{Level: s.Level, Outcomes: s.Outcomes}
	for _, trouble := range s.Troubles {
		r.Warnings = append(r.Warnings, trouble.Text)
	}
	return r, nil
}
