package main

import (
	"flag"
	"math"
	"slices"
	"time"
	_ "time/tzdata" // for hosts that have no zone database

	"github.com/gale-stream/gale"
	"github.com/gale-stream/gale/examples/mobile/internal/milan"
)

// job is one run of the program.
type job struct {
	top       int
	block     int // rows in a root, or 0 if a root is a row
	deadline  time.Duration
	guarantee float64 // in percent
	rate      float64 // in rows a second; 0 for a waiting source
	dateOrder string
	zone      string
	follow    bool
	db        string

	// These follow from the flags and arguments.
	inputs    []input
	synthetic bool
	calendar  milan.Calendar
	database  database

	// dawdle, if set, is called before each look at a budget. On a fake clock, it makes the work take time.
	dawdle func()

	progress progress
	answer   answer
	running  running
}

func (j *job) declare(flags *flag.FlagSet) {
	flags.IntVar(&j.top, "top", 10, "rank the `N` busiest cells")
	flags.IntVar(&j.block, "block", 0, "make each root a block of this many `rows`, and stop work on it at its budget")
	flags.DurationVar(&j.deadline, "deadline", time.Second, "the `time` that each row or block may take; 0 for no limit")
	flags.Float64Var(&j.guarantee, "guarantee", 95, "withhold an answer that has less than this `percent` of the rows")
	flags.Float64Var(&j.rate, "rate", 0, "be a live source of this many `rows` a second (default: as fast as admitted)")
	flags.StringVar(&j.dateOrder, "date-order", "", "the `order` of dates like 01/11/2013: dmy or mdy")
	flags.StringVar(&j.zone, "tz", "Europe/Rome", "the `zone` in which days are counted")
	flags.BoolVar(&j.follow, "follow", false, "print the rankings so far, every second")
	flags.StringVar(&j.db, "db", "", "also store the results in this `database`: a SQLite file or a postgres:// URL")
}

// configure checks the flags and arguments, and opens nothing.
func (j *job) configure(files []string) (err error) {
	zone, zoneErr := time.LoadLocation(j.zone)
	order := milan.DateOrder(j.dateOrder)
	stdin := slices.Index(files, stdinPath)
	switch {
	case j.top < 1:
		return gale.Usagef("--top must be 1 or more, not %d", j.top)
	case j.block < 0 || j.block > maxBlock:
		return gale.Usagef("--block must be from 1 to %d rows, not %d", maxBlock, j.block)
	case j.block > 0 && j.db != "":
		return gale.Usagef("--db would store the level of blocks, not of rows; leave out --block or --db")
	case j.deadline < 0:
		return gale.Usagef("--deadline must be positive, or 0 for none, not %v", j.deadline)
	case !(j.guarantee >= 0 && j.guarantee <= 100):
		return gale.Usagef("--guarantee must be a percentage from 0 to 100, not %v", j.guarantee)
	case j.rate != 0 && (!(j.rate >= minRate) || math.IsInf(j.rate, 1)):
		return gale.Usagef("--rate must be a number of rows a second, %v or more, not %v", minRate, j.rate)
	case order != "" && order != milan.DayFirst && order != milan.MonthFirst:
		return gale.Usagef("--date-order must be dmy or mdy, not %.40q", j.dateOrder)
	case zoneErr != nil || j.zone == "" || j.zone == "Local": // the workers' hosts may differ in that
		return gale.Usagef("--tz must name a zone, such as Europe/Rome or UTC, not %.40q", j.zone)
	case stdin >= 0 && slices.Contains(files[stdin+1:], stdinPath):
		return gale.Usagef("standard input (-) can be read only once")
	}
	j.calendar = milan.Calendar{Zone: zone, Order: order}
	j.inputs, j.synthetic = inputsOf(files), len(files) == 0
	j.progress.blocks = j.block > 0
	j.answer.board = newBoard(j.top)
	j.database, err = parseDatabase(j.db)
	return err
}
