package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/gale-stream/gale/internal/control"
)

// Format is the version of the commands and snapshots that this code writes, and the highest that
// it reads. It rises with any change that older code would misread.
const Format = 1

// ErrNewerFormat is the error of data that a later version wrote.
var ErrNewerFormat = errors.New("a newer version of Gale wrote it; upgrade this one")

const snapshotKind = "snapshot"

// envelope wraps each command and each snapshot.
type envelope struct {
	Format int             `json:"format"`
	Kind   string          `json:"kind"`
	Body   json.RawMessage `json:"body"`
	// At is the time of a [Stamped] command.
	At time.Time `json:"at,omitzero"`
}

// kinds gives each command its name in the log. A name never changes.
var kinds = map[string]Command{
	"join":              Join{},
	"leave":             Leave{},
	"trust":             ClearLosses{},
	"submit":            Submit{},
	"drain":             Drain{},
	"pause":             Pause{},
	"pause-application": PauseApplication{},
	"remap":             Remap{},
	"rebalance":         Rebalance{},
	"hold":              Wait{},
	"assign":            Assign{},
	"start":             Start{},
	"turn":              HandOver{},
	"prepare":           Prepare{},
	"discard":           Discard{},
	"listen":            Listen{},
	"switch":            Switch{},
	"retire":            Retire{},
	"vacate":            Vacate{},
	"launch":            Launch{},
	"end":               End{},
	"forget":            Forget{},
	"commit":            Commit{},
	"record":            RecordCounts{},
	"allot":             SetWidth{},
	"move":              Move{},
	"move-to":           MoveTo{},
	"blame":             Blame{},
	"pardon":            Pardon{},
	"try":               BeginTrial{},
	"settle":            EndTrial{},
	"bound":             SetBounds{},
	"scale":             Scale{},
	"health":            SetHealth{},
	"learn":             RecordRates{},
	"points":            RecordPoints{},
	"totals":            RecordTotals{},
	"lead":              Lead{},
	"outage":            SetOutage{},
}

// Kinds returns the names of all commands, in order.
func Kinds() []string { return slices.Sorted(maps.Keys(kinds)) }

// KindOf returns the name of a command in the log.
func KindOf(c Command) string {
	if stamped, ok := c.(Stamped); ok {
		c = stamped.Command
	}
	for kind, zero := range kinds {
		if reflect.TypeOf(zero) == reflect.TypeOf(c) {
			return kind
		}
	}
	panic(fmt.Sprintf("state: the command %T has no name", c))
}

// EncodeCommand returns the bytes of c in raft's log.
func EncodeCommand(c Command) ([]byte, error) {
	if stamped, ok := c.(Stamped); ok {
		return wrap(KindOf(c), stamped.Command, stamped.At)
	}
	return wrap(KindOf(c), c, time.Time{})
}

// DecodeCommand undoes [EncodeCommand].
func DecodeCommand(data []byte) (Command, error) {
	r, err := unwrap(data)
	if err != nil {
		return nil, err
	}
	zero, known := kinds[r.Kind]
	if !known {
		return nil, fmt.Errorf("the command %.40q is unknown", r.Kind)
	}
	c := reflect.New(reflect.TypeOf(zero))
	err = json.Unmarshal(r.Body, c.Interface())
	command := c.Elem().Interface().(Command)
	if !r.At.IsZero() {
		command = Stamped{command, r.At}
	}
	return command, err
}

// snapshot is the stored form of the state.
type snapshot struct {
	Cluster
	Topologies map[control.ID]*storedTopology `json:"topologies"`
}

type storedTopology struct {
	Topology
	traits
}

// stage returns the stage that has the stored traits, if there is one.
func (t traits) stage() (Stage, bool) {
	if t.Public.Ended() { // earlier releases left these two as they were, where they no longer mattered
		t.FinalDrain = false
		t.Established = t.Established || t.Public == control.Finished && !t.StopRequested
	}
	i := slices.Index(stages[:], t)
	return Stage(i), i >= 0
}

// EncodeSnapshot returns a snapshot of s.
func EncodeSnapshot(s *Cluster) ([]byte, error) {
	stored := snapshot{*s, make(map[control.ID]*storedTopology, len(s.Topologies))}
	for id, t := range s.Topologies {
		stored.Topologies[id] = &storedTopology{*t, stages[t.Stage]}
	}
	return wrap(snapshotKind, &stored, time.Time{})
}

// DecodeSnapshot undoes [EncodeSnapshot].
func DecodeSnapshot(data []byte) (*Cluster, error) {
	r, err := unwrap(data)
	if err != nil {
		return nil, err
	}
	if r.Kind != snapshotKind {
		return nil, fmt.Errorf("it is a %.40q, not a snapshot", r.Kind)
	}
	var stored snapshot
	if err := json.Unmarshal(r.Body, &stored); err != nil {
		return nil, err
	}
	s := stored.restore()
	if s == nil {
		return nil, errors.New("it is damaged")
	}
	return s, nil
}

// restore returns the state that was stored, or nil if a part of it is missing or makes no sense.
func (stored *snapshot) restore() *Cluster {
	s := stored.Cluster
	if s.Supervisors == nil || stored.Topologies == nil {
		return nil
	}
	for name, supervisor := range s.Supervisors {
		if supervisor == nil || supervisor.Host.Name != name {
			return nil
		}
	}
	s.Topologies = make(map[control.ID]*Topology, len(stored.Topologies))
	for id, t := range stored.Topologies {
		if t == nil || t.ID != id || !t.fits(t.NextSize) || !t.fits(t.FormerSize) || t.Next != nil && !t.fits(t.Next.Size) {
			return nil
		}
		stage, known := t.stage()
		if !known {
			return nil
		}
		t.Stage, s.Topologies[id] = stage, &t.Topology
	}
	return &s
}

func wrap[B any](kind string, body B, at time.Time) ([]byte, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Format: Format, Kind: kind, Body: data, At: at})
}

func unwrap(data []byte) (envelope, error) {
	var r envelope
	err := json.Unmarshal(data, &r)
	switch {
	case r.Format > Format: // whatever else has changed
		return r, fmt.Errorf("its format is %d, and this nimbus reads up to %d: %w", r.Format, Format, ErrNewerFormat)
	case err == nil && r.Format < 1:
		return r, errors.New("it has no format version")
	}
	return r, err
}
