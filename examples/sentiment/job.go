package main

import (
	"errors"
	"flag"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/topology"
)

// order is that in which an application takes its texts, and its name.
type order string

const (
	byPriority order = "priority"
	byArrival  order = "fifo"
)

const (
	maxBursts, maxBurst = 1_000_000, 50_000
	maxCost             = time.Second
)

// job is one run of the program.
type job struct {
	keywords      map[string]int
	bursts, burst int
	every, cost   time.Duration

	// samples and model read the file when a task first needs it.
	samples func() ([]sample, error)
	model   func() (*model, error)

	results map[order]*results
}

func newJob() *job {
	return &job{results: map[order]*results{byPriority: newResults(), byArrival: newResults()}}
}

func (j *job) declare(flags *flag.FlagSet) {
	flags.Func("keyword", "give a word or phrase a priority, as `TEXT=N`; may be repeated (default fire=100, warning=100, refund=10, broke=10)", j.addKeyword)
	flags.IntVar(&j.bursts, "bursts", 10, "send `N` bursts")
	flags.IntVar(&j.burst, "burst", 1000, "put `N` texts in a burst")
	flags.DurationVar(&j.every, "every", 300*time.Millisecond, "send a burst at this `period`")
	flags.DurationVar(&j.cost, "cost", 100*time.Microsecond, "keep a core busy for this `time` on each text, as a larger model would")
}

func (j *job) addKeyword(text string) error {
	at := strings.LastIndexByte(text, '=')
	value, err := strconv.Atoi(text[at+1:])
	if at < 1 || err != nil {
		return errors.New("write it as TEXT=N, such as fire=100")
	}
	if j.keywords == nil {
		j.keywords = map[string]int{}
	}
	j.keywords[text[:at]] = value
	return nil
}

func (j *job) build(b *topology.Builder, files []string) error {
	switch {
	case len(files) > 1:
		return gale.Usagef("give one file to learn from, not %d", len(files))
	case j.bursts < 1 || j.bursts > maxBursts:
		return gale.Usagef("--bursts must be from 1 to %d, not %d", maxBursts, j.bursts)
	case j.burst < 1 || j.burst > maxBurst:
		return gale.Usagef("--burst must be from 1 to %d, not %d", maxBurst, j.burst)
	case j.every < 0 || j.every > time.Hour:
		return gale.Usagef("--every must be from 0 to 1h, not %v", j.every)
	case j.cost < 0 || j.cost > maxCost:
		return gale.Usagef("--cost must be from 0 to %v, not %v", maxCost, j.cost)
	}
	if j.keywords == nil {
		j.keywords = map[string]int{"fire": 100, "warning": 100, "refund": 10, "broke": 10}
	}
	j.samples = sync.OnceValues(func() ([]sample, error) {
		if len(files) == 0 {
			return readSamples(strings.NewReader(builtIn))
		}
		return loadSamples(files[0])
	})
	j.model = sync.OnceValues(func() (*model, error) {
		samples, err := j.samples()
		return train(samples), err
	})
	j.wire(b)
	return nil
}
