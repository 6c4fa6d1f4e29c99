package stored

import (
	"errors"
	"maps"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/wire/codec"
)

// counted counts how often it is marshalled, and fails if it has no counter.
type counted struct{ calls *int }

var errUncounted = errors.New("it has no counter")

func (c counted) MarshalBinary() ([]byte, error) {
	if c.calls == nil {
		return nil, errUncounted
	}
	*c.calls++
	return nil, nil
}

func (*counted) UnmarshalBinary([]byte) error { return nil }

func TestTypesThatCannotFailHaveNoVet(t *testing.T) {
	assert.Nil(t, VetFor[map[string][]*struct{ At time.Time }]())
}

func TestAVetFindsWhatWouldNotComeBack(t *testing.T) {
	assert.ErrorIs(t, VetFor[map[int][1]*counted]()(&map[int][1]*counted{1: {{}}}, nil), errUncounted)
	assert.ErrorContains(t, VetFor[url.URL]()(&url.URL{Scheme: "a", Host: "b:c"}, nil), "unmarshalling url.URL")

	now := time.Now()
	assert.NoError(t, VetFor[map[time.Time]int]()(&map[time.Time]int{now: 1, now.UTC(): 2}, nil))
	assert.ErrorIs(t, VetFor[map[time.Time]int]()(&map[time.Time]int{now: 1, now.Round(0): 2}, nil), errKeysAlike)
}

func TestTheDeepestValueThatPassesComesBack(t *testing.T) {
	type list struct{ Next *list }
	var l list
	for range codec.MaxDepth {
		l = list{Next: new(l)}
	}
	require.NoError(t, VetFor[list]()(&l, nil))
	got, err := as[list](t, l)
	require.NoError(t, err)
	assert.ErrorIs(t, VetFor[list]()(&list{Next: &got}, &got), codec.ErrTooDeep)

	l.Next = &l
	assert.ErrorIs(t, VetFor[list]()(&l, nil), codec.ErrTooDeep)
	_, err = Encode(&l)
	assert.ErrorIs(t, err, errTooDeep)
}

func TestAppendingCostsOnlyWhatWasAppended(t *testing.T) {
	type logs struct {
		All, Latest []counted
		ByName      map[string][]counted
	}
	const n = 2000
	calls, vet, before := 0, VetFor[logs](), logs{ByName: map[string][]counted{}}
	for range n {
		v, c := before, counted{&calls}
		v.All, v.Latest = append(v.All, c), append(v.Latest[max(0, len(v.Latest)-500):], c)
		v.ByName = maps.Clone(v.ByName)
		v.ByName["a"] = append(v.ByName["a"], c)
		require.NoError(t, vet(&v, &before))
		before = v
	}
	assert.Less(t, calls, 3*5*n, "a slice is vetted again only as it is moved to grow")

	v := before
	v.Latest = append(v.Latest[1:], counted{})
	assert.ErrorIs(t, vet(&v, &before), errUncounted)
}

func TestOnlyASliceThatHasPassedIsPassedOver(t *testing.T) {
	type inner struct{ Items []counted }
	type outer struct {
		Total int
		Inner inner
	}
	calls, vet := 0, VetFor[outer]()
	items := []counted{{&calls}, {&calls}, {}}
	before := outer{1, inner{items[:2]}}

	require.NoError(t, vet(&outer{2, inner{items[:2]}}, &before))
	assert.Zero(t, calls)
	require.ErrorIs(t, vet(&outer{2, inner{items}}, &before), errUncounted, "it is longer")
	require.ErrorIs(t, vet(&outer{2, inner{items[1:]}}, &before), errUncounted, "it starts elsewhere")
	assert.ErrorIs(t, vet(&outer{2, inner{items}}, nil), errUncounted, "nothing has passed")
}
