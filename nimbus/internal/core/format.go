package core

import (
	"encoding/json"
	"errors"
	"fmt"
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

// EncodeState returns a snapshot of s.
func EncodeState(s *State) ([]byte, error) { return seal(snapshotKind, s) }

// DecodeState undoes [EncodeState].
func DecodeState(data []byte) (*State, error) {
	r, err := unseal(data)
	if err != nil {
		return nil, err
	}
	if r.Kind != snapshotKind {
		return nil, fmt.Errorf("it is a %.40q, not a snapshot", r.Kind)
	}
	var s State
	if err := json.Unmarshal(r.Body, &s); err != nil {
		return nil, err
	}
	if !s.whole() {
		return nil, errors.New("it is damaged")
	}
	return &s, nil
}

// whole reports whether s has all that it points to.
func (s *State) whole() bool {
	for name, supervisor := range s.Supervisors {
		if supervisor == nil || supervisor.Host.Name != name {
			return false
		}
	}
	for id, t := range s.Topologies {
		if t == nil || t.ID != id || !t.fits(t.Wanted) || !t.fits(t.Fallback) {
			return false
		}
	}
	return s.Supervisors != nil && s.Topologies != nil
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
