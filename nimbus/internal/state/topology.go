package state

import (
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/internal/observe/history"
	"github.com/gale-stream/gale/internal/observe/stats"
	"github.com/gale-stream/gale/internal/state/checkpoint"
	"github.com/gale-stream/gale/internal/state/outbox"
	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Topology is a submission and what has become of it.
type Topology struct {
	// Submission has the size and width of the latest generation.
	control.Submission `json:"submission"`
	// Graph is the spec's [control.Fingerprint].
	Graph   string `json:"graph"`
	Version int    `json:"version"`
	// Created and Revision are the cluster's revisions when it was submitted and when it last changed.
	Created  uint64 `json:"created"`
	Revision uint64 `json:"revision"`

	// Stage is stored as its [traits].
	Stage Stage `json:"-"`
	// Waiting says why it, or one of its workers, cannot be placed.
	Waiting string `json:"waiting,omitempty"`
	// DrainLimit is how long its drain may take, once it has been told to stop.
	DrainLimit time.Duration `json:"within_ns,omitempty"`

	// Paused and PausedApplications are an operator's settings, which hold in every stage.
	Paused             bool     `json:"paused,omitempty"`
	PausedApplications []string `json:"paused_applications,omitempty"`
	// MappingsRevision is the cluster's revision when the priority mappings last changed, or 0 if it has none.
	MappingsRevision uint64 `json:"mapped,omitempty"`

	// Generation counts its assignments. Workers belong to the latest, and Placement holds the worker of
	// each task.
	Generation uint64   `json:"generation"`
	Workers    []Worker `json:"workers,omitempty"`
	Placement  []int    `json:"placement,omitempty"`
	Movement   Movement `json:"course,omitzero"`
	Share      Share    `json:"share,omitzero"`
	Scaling    Scaling  `json:"scaling,omitzero"`
	// Crashes counts the crashes in a row that ended the previous generation.
	Crashes int `json:"crashes,omitempty"`

	// OpensAhead is set if its next generation can be opened while the present one runs. MakingWay is set once that
	// is wanted, and Next once it has been placed. Discarded counts the next generations that have been given up.
	OpensAhead bool            `json:"opens_ahead,omitempty"`
	MakingWay  bool            `json:"making_way,omitempty"`
	Next       *NextGeneration `json:"next,omitempty"`
	Discarded  uint64          `json:"discarded,omitempty"`
	// Takeover is that of its own workers.
	Takeover Takeover `json:"takeover,omitzero"`
	// upcoming marks the copy that [Topology.Upcoming] returns.
	upcoming bool

	// Checkpoint is the latest that has committed. BaseEpoch is the epoch that the generation started from,
	// and Books counts the roots of the epochs between the two.
	Checkpoint checkpoint.Record `json:"checkpoint,omitzero"`
	BaseEpoch  uint64            `json:"base,omitempty"`
	Books      checkpoint.Books  `json:"books,omitzero"`
	// Rewinds tells the readers of its outboxes which values no longer count.
	Rewinds outbox.Rewinds `json:"rewinds,omitzero"`

	// Predecessor and Successor link two versions. While both are live, the newer stands by.
	Predecessor control.ID `json:"predecessor,omitempty"`
	Successor   control.ID `json:"successor,omitempty"`
	// Rollback is the earlier version that a rollback submits.
	Rollback *control.Submission `json:"previous,omitempty"`

	// Rebalance is the latest request. NextSize is the size that it asks for, until the generation ends.
	// FormerSize is the size to go back to, from then until the next generation starts.
	Rebalance  control.Rebalance `json:"rebalance,omitzero"`
	NextSize   *control.Size     `json:"wanted,omitempty"`
	FormerSize *control.Size     `json:"fallback,omitempty"`

	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// GapBegan is when its input began to wait for a hand-over: when the incoming workers were told to hold traffic,
	// or else when the drain began. It is cleared when tuples flow again, and Gap is then how long the input waited.
	// GapCut says that the hand-over's drain was cut short.
	GapBegan time.Time     `json:"stopped,omitzero"`
	Gap      time.Duration `json:"gap_ns,omitempty"`
	GapCut   bool          `json:"gap_cut,omitempty"`

	// PastStats sums the final figures of the workers that are gone.
	PastStats stats.Snapshot `json:"past,omitzero"`
	// History holds its figures of the last hour, and Meter the counters that scrapes have been given.
	History history.Log   `json:"history,omitzero"`
	Meter   history.Meter `json:"meter,omitzero"`
	// Restarts counts the deaths that it has recovered from, and RestartCause is the latest of them.
	Restarts     int              `json:"restarts,omitempty"`
	RestartCause *control.Failure `json:"setback,omitempty"`
	// Health is the latest verdict, as it was when it was reached. It is zero while all has gone well.
	Health control.Health `json:"health,omitzero"`
	// Failure is why it has failed, if it has.
	Failure *control.Failure `json:"failure,omitempty"`
}

// Worker is one worker of a generation. Its replacements are further incarnations of it.
type Worker struct {
	// Host holds its slots. It is zero if the supervisor was lost and no other has been found.
	Host        control.Host `json:"host"`
	Class       string       `json:"class,omitempty"`
	Incarnation uint64       `json:"incarnation,omitempty"`
	// Vacant is set from the death of one incarnation until the next is launched.
	Vacant bool `json:"vacant,omitempty"`
	// Crashes counts the crashes in a row that came before this incarnation.
	Crashes int   `json:"crashes,omitempty"`
	Count   Count `json:"count,omitzero"`
}

// WorkerID returns the id of the latest incarnation of one of t's workers.
func (t *Topology) WorkerID(index int) control.WorkerID {
	return control.WorkerID{Submission: t.ID, Generation: t.Generation, Index: index, Incarnation: t.Workers[index].Incarnation}
}

// HasVacancy reports whether a worker has died, and its replacement has not been launched.
func (t *Topology) HasVacancy() bool {
	return slices.ContainsFunc(t.Workers, func(w Worker) bool { return w.Vacant })
}

// CurrentPlacement returns where t's workers and tasks are, in the scheduler's terms.
func (t *Topology) CurrentPlacement() scheduler.Placement {
	p := scheduler.Placement{Tasks: t.Placement}
	for i := range t.Workers {
		p.Workers = append(p.Workers, t.Workers[i].Host.Name)
	}
	return p
}

// ComponentsByWorker returns, for each worker, the indexes of the components that have a task on it.
func (t *Topology) ComponentsByWorker() [][]int {
	byWorker := make([][]int, len(t.Workers))
	tasks := t.Spec.Tasks()
	for id, w := range t.Placement {
		if c, n := tasks[id].Component, len(byWorker[w]); n == 0 || byWorker[w][n-1] != c {
			byWorker[w] = append(byWorker[w], c)
		}
	}
	return byWorker
}

// Combinations returns each component with each class on which it has a task.
func (t *Topology) Combinations() (combinations []scheduler.Combination) {
	for worker, components := range t.ComponentsByWorker() {
		combinations = append(combinations, t.CombinationsOf(worker, components)...)
	}
	return combinations
}

// CombinationsOf returns each of the components with the class of one worker.
func (t *Topology) CombinationsOf(worker int, components []int) (combinations []scheduler.Combination) {
	for _, c := range components {
		combinations = append(combinations, scheduler.Combination{Component: t.Spec.Components[c].Name, Class: t.Workers[worker].Class})
	}
	return combinations
}
