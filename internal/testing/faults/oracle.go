package faults

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gale-stream/gale/outcome"
)

// A Rule is one of Gale's promises.
type Rule string

// The rules.
const (
	Sound    Rule = "user code and sinks are given only what follows from the input"
	NoLoss   Rule = "what can be read again is never lost"
	Once     Rule = "nothing counts twice"
	Level    Rule = "a level never overstates"
	Ledger   Rule = "the ledger balances, and tells of all that is missing"
	Progress Rule = "once a fault has passed, results come again, and until then the status says what is wrong"
)

// Violation is a breach of a rule.
type Violation struct {
	Rule Rule
	Text string
}

func (v Violation) String() string { return fmt.Sprintf("%s: %s", v.Rule, v.Text) }

// Check returns the breaches in the history of a job: at most one of each rule for each pipeline.
func Check(j Job, h History) (found []Violation) {
	if h.Stuck != "" {
		return []Violation{{Progress, h.Stuck}}
	}
	for _, shown := range h.Ledgers {
		if text := checkLedgers(shown, j.rewinds()); text != "" {
			found = append(found, Violation{Ledger, text})
		}
	}
	for _, p := range j.Pipelines {
		o := newOracle(j, p, h)
		for _, check := range []struct {
			rule Rule
			run  func() string
		}{
			{Sound, o.sound}, {NoLoss, o.noLoss}, {NoLoss, o.logWhole}, {Once, o.once}, {Once, o.logOnce}, {Level, o.levels}, {Ledger, o.ledger},
			{Sound, o.rules}, {Answered, o.asks}, {Told, o.stories}, {Seamless, o.seamless}, {Capped, o.hedges},
		} {
			if text := check.run(); text != "" {
				found = append(found, Violation{check.rule, fmt.Sprintf("pipeline %s: %s\nits ledger is %+v", p.Name, text, o.Ledger)})
			}
		}
	}
	return found
}

func counts(l outcome.Ledger) []uint64 {
	return []uint64{l.Emitted, l.Complete, l.Partial, l.Late, l.Rejected, l.Expired, l.Shed, l.Failed, l.Lost}
}

func finished(l outcome.Ledger) int { return int(l.Complete + l.Partial + l.Late) }
func missed(l outcome.Ledger) int   { return int(l.Rejected + l.Expired + l.Shed + l.Failed + l.Lost) }

// checkLedgers checks those that one version has shown while it ran.
func checkLedgers(shown []outcome.Ledger, rewinds bool) string {
	var before outcome.Ledger
	for _, l := range shown {
		if finished(l)+missed(l) > int(l.Emitted) {
			return fmt.Sprintf("%+v has more outcomes than roots", l)
		}
		for i, n := range counts(l) {
			if n < counts(before)[i] && !rewinds {
				return fmt.Sprintf("%+v was shown after %+v", l, before)
			}
		}
		before = l
	}
	return ""
}

// oracle judges one pipeline.
type oracle struct {
	Pipeline
	*Record
	History
	// exact is set if deaths have cost nothing: there were none, or the job and the spout rewind.
	exact bool
	// input holds the events that were there to be read, and results the rows that stand at the end.
	input   []ID
	results []Written
	// times counts how often each event is in the results.
	times map[ID]int
}

func newOracle(j Job, p Pipeline, h History) *oracle {
	o := &oracle{Pipeline: p, Record: h.Records[p.Name], History: h, exact: j.rewinds() && p.Source.Resumes || !h.Deaths}
	for partition, events := range o.Arrived {
		if !p.Source.Resumes { // what arrived while nobody listened is no input
			events = o.Read[partition]
		}
		for offset := range events {
			o.input = append(o.input, ID{partition, offset})
		}
	}
	o.results = o.Rows
	if p.Aggregate == Totals {
		last := map[int]Written{}
		for _, row := range o.Rows {
			if row.Final {
				last[row.Key] = row
			}
		}
		o.results = slices.Collect(maps.Values(last))
	}
	o.times = timesIn(o.results)
	return o
}

func timesIn(rows []Written) map[ID]int {
	times := map[ID]int{}
	for _, row := range rows {
		for _, id := range row.Events {
			times[id]++
		}
	}
	return times
}

// missing returns the events that are in no result.
func (o *oracle) missing() []ID {
	return slices.DeleteFunc(slices.Clone(o.input), func(id ID) bool { return o.times[id] > 0 })
}

func (o *oracle) sound() string {
	if len(o.Wrong) > 0 {
		return o.Wrong[0]
	}
	for _, row := range o.Rows {
		for _, id := range row.Events {
			switch {
			case id.Partition >= len(o.Read) || id.Offset >= o.Read[id.Partition]:
				return fmt.Sprintf("%+v holds %v, which no spout has emitted", row, id)
			case id.Key() != row.Key || o.Aggregate == Windows && !id.Time().Truncate(windowLength).Equal(row.Window):
				return fmt.Sprintf("%+v holds %v, which belongs in another", row, id)
			}
		}
	}
	return ""
}

// noLoss checks that a waiting source loses only the events whose own calls were made to fail.
func (o *oracle) noLoss() string {
	if !o.exact || o.Source.Live {
		return ""
	}
	if lost := slices.DeleteFunc(o.missing(), func(id ID) bool { return o.Sabotaged[id] || o.straggles(id) }); len(lost) > 0 {
		return fmt.Sprintf("%d of %d events are in no result: %v", len(lost), len(o.input), some(lost))
	}
	return ""
}

// straggles reports whether an event came after its window had closed, and could not help it. That is so for a
// source that cannot resume, whose event time starts anew with each run.
func (o *oracle) straggles(id ID) bool { return o.Stragglers[id] && !o.Source.Resumes }

func some(ids []ID) []ID { return ids[:min(len(ids), 12)] }

func (o *oracle) once() string {
	for _, row := range o.Rows { // keyed state, under either recovery
		for id, n := range timesIn([]Written{row}) {
			if n > 1 {
				return fmt.Sprintf("%v is in %+v %d times", id, row, n)
			}
		}
	}
	if o.Deaths && o.Sink.Shadow == 0 { // a plain sink repeats what came after the checkpoint
		return ""
	}
	finals := map[int]bool{}
	for _, row := range o.Rows {
		if row.Final && finals[row.Key] {
			return fmt.Sprintf("key %d has two final totals", row.Key)
		}
		finals[row.Key] = finals[row.Key] || row.Final
	}
	for id, n := range o.times {
		if n > 1 {
			return fmt.Sprintf("%v is in %d results", id, n)
		}
	}
	if o.Aggregate == Running && o.exact {
		return o.runningCounts()
	}
	return ""
}

// runningCounts checks that each key's counts go 1, 2, 3. A live root may expire on its way from the count to the sink.
func (o *oracle) runningCounts() string {
	byKey := map[int][]int{}
	for _, row := range o.Rows {
		byKey[row.Key] = append(byKey[row.Key], row.Count)
	}
	for key, all := range byKey {
		slices.Sort(all)
		for i, n := range all {
			if i > 0 && n == all[i-1] || n != i+1 && !o.Source.Live {
				return fmt.Sprintf("the counts of key %d are %v", key, all)
			}
		}
	}
	return ""
}

// skips reports whether the spout may have skipped live events that had overtaken a checkpoint.
func (o *oracle) skips() bool {
	return o.Deaths && o.Source.Live && !o.Source.AtLeastOnce && o.Aggregate != Each
}

func (o *oracle) ledger() string {
	l := o.Ledger
	missing := len(slices.DeleteFunc(o.missing(), o.straggles))
	switch {
	case finished(l)+missed(l) != int(l.Emitted):
		return "it does not balance"
	case o.exact && (int(l.Emitted) != len(o.input) || l.Lost > 0 && !o.Source.Flawed && !o.skips() || o.Uncounted):
		return fmt.Sprintf("there were %d events, and no death can have cost one (uncounted: %v)", len(o.input), o.Uncounted)
	case o.exact && missing > missed(l):
		return fmt.Sprintf("%d events are in no result", missing)
	case o.Aggregate == Each && o.Sink.Shadow == 0 && missing > missed(l) && !o.Uncounted:
		return fmt.Sprintf("%d events never reached a sink that holds nothing: %v", missing, some(o.missing()))
	}
	return ""
}
