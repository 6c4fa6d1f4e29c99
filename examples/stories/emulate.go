package main

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/bolt"
)

// One machine has one kind of hardware, so the classes are emulated: each call is drawn out to the
// length that this invented table gives it. Gale is told nothing of the table, and has to measure.
var (
	classes = []string{"fast-cpu", "slow-cpu", "high-memory", "gpu"}
	ranking = []float64{650, 400, 2000, 650}
	rates   = map[string][]float64{ // calls a second, by class
		"download": {250, 225, 250, 250},
		"analyse":  {200, 65, 125, 125},
		"features": {125, 50, 80, 400},
		"keywords": ranking, "pictures": ranking, "stories": ranking,
	}
)

// pace is the least time that a task's calls take.
type pace time.Duration

// pace returns that of a task, which is none on a class that is not in the table.
func (j *job) pace(t bolt.Task) pace {
	class := slices.Index(classes, t.Class)
	if !j.emulate || class < 0 {
		return 0
	}
	return pace(float64(time.Second) / rates[t.Component][class])
}

// hold keeps the slot of a call that began at start.
func (p pace) hold(start time.Time) { time.Sleep(time.Until(start.Add(time.Duration(p)))) }
