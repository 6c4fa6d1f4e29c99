package core

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gale-stream/gale/internal/control"
)

// Format is the version of the commands and snapshots that this code writes, and the highest that
// it reads. It rises with any change that older code would misread.
const Format = 1

// ErrNewerFormat is the error of data that a later version wrote.
var ErrNewerFormat = errors.New("a newer version of Gale wrote it; upgrade this one")

const snapshotKind = "snapshot"

// record is the envelope of all that is stored.
type record struct {
	Format int             `json:"format"`
	Kind   string          `json:"kind"`
	Body   json.RawMessage `json:"body"`
}

var decoders = map[string]func(body []byte) (Command, error){
	Join{}.kind():      decodeAs[Join],
	Leave{}.kind():     decodeAs[Leave],
	Submit{}.kind():    decodeAs[Submit],
	Drain{}.kind():     decodeAs[Drain],
	Pause{}.kind():     decodeAs[Pause],
	Rebalance{}.kind(): decodeAs[Rebalance],
	Forget{}.kind():    decodeAs[Forget],
	Hold{}.kind():      decodeAs[Hold],
	Assign{}.kind():    decodeAs[Assign],
	Start{}.kind():     decodeAs[Start],
	Turn{}.kind():      decodeAs[Turn],
	Retire{}.kind():    decodeAs[Retire],
	End{}.kind():       decodeAs[End],
	Vacate{}.kind():    decodeAs[Vacate],
	Launch{}.kind():    decodeAs[Launch],
	Learn{}.kind():     decodeAs[Learn],
	Try{}.kind():       decodeAs[Try],
	Settle{}.kind():    decodeAs[Settle],
	Move{}.kind():      decodeAs[Move],
	Allot{}.kind():     decodeAs[Allot],
	Trust{}.kind():     decodeAs[Trust],
	Record{}.kind():    decodeAs[Record],
	Remap{}.kind():     decodeAs[Remap],
	Commit{}.kind():    decodeAs[Commit],

	PauseApplication{}.kind(): decodeAs[PauseApplication],
}

func decodeAs[C Command](body []byte) (Command, error) {
	var c C
	err := json.Unmarshal(body, &c)
	return c, err
}

// EncodeCommand returns the bytes of c in raft's log.
func EncodeCommand(c Command) ([]byte, error) { return seal(c.kind(), c) }

// DecodeCommand undoes [EncodeCommand].
func DecodeCommand(data []byte) (Command, error) {
	r, err := unseal(data)
	if err != nil {
		return nil, err
	}
	decode, known := decoders[r.Kind]
	if !known {
		return nil, fmt.Errorf("the command %.40q is unknown", r.Kind)
	}
	return decode(r.Body)
}

// snapshot is the stored form of the state.
type snapshot struct {
	State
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

// EncodeState returns a snapshot of s.
func EncodeState(s *State) ([]byte, error) {
	stored := snapshot{*s, make(map[control.ID]*storedTopology, len(s.Topologies))}
	for id, t := range s.Topologies {
		stored.Topologies[id] = &storedTopology{*t, stages[t.Stage]}
	}
	return seal(snapshotKind, &stored)
}

// DecodeState undoes [EncodeState].
func DecodeState(data []byte) (*State, error) {
	r, err := unseal(data)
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
func (stored *snapshot) restore() *State {
	s := stored.State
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
		if t == nil || t.ID != id || !t.fits(t.Wanted) || !t.fits(t.Fallback) {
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

func seal[B any](kind string, body B) ([]byte, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return json.Marshal(record{Format: Format, Kind: kind, Body: data})
}

func unseal(data []byte) (record, error) {
	var r record
	err := json.Unmarshal(data, &r)
	switch {
	case r.Format > Format: // whatever else has changed
		return r, fmt.Errorf("its format is %d, and this nimbus reads up to %d: %w", r.Format, Format, ErrNewerFormat)
	case err == nil && r.Format < 1:
		return r, errors.New("it has no format version")
	}
	return r, err
}
