package codec

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gale-stream/gale/internal/testing/anyvalue"
)

func describe(t time.Time) string { return anyvalue.Describe(reflect.ValueOf(t)) }

func location(t *testing.T, name string) *time.Location {
	l, err := time.LoadLocation(name)
	require.NoError(t, err)
	return l
}

func TestAnyTimeKeepsItsLocation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := anyvalue.Times.Draw(t, "time")
		require.Equal(t, describe(want), describe(trip(t, want)))
	})
	now := time.Now()
	for _, want := range []time.Time{{}, now.UTC(), now.Round(0)} {
		assert.True(t, map[time.Time]bool{want: true}[trip(t, want)], "%v is not found as a key", want)
	}
	assert.False(t, codecOf[time.Time](t).CallsMethods())
}

func TestNeighbouringTimesKeepTheirOwnLocations(t *testing.T) {
	rome := location(t, "Europe/Rome")
	spring := time.Date(2026, time.March, 29, 1, 59, 59, 0, rome)
	zones := []*time.Location{rome, location(t, "Europe/Paris"), time.FixedZone("CET", 3600), time.Local, time.UTC}
	times := rapid.Custom(func(t *rapid.T) time.Time {
		later := time.Duration(rapid.IntRange(0, 3).Draw(t, "halves")) * time.Second / 2
		return spring.Add(later).In(rapid.SampledFrom(zones).Draw(t, "zone"))
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(times).Draw(t, "times")
		for i, got := range trip(t, want) {
			require.Equal(t, describe(want[i]), describe(got))
		}
	})
}

func TestAZoneThatTheDatabaseLacksTravelsWithItsRules(t *testing.T) {
	rome := location(t, "Europe/Rome")
	for _, name := range []string{"Head office", "Asia/Tokyo", "Local", ""} {
		own, err := time.LoadLocationFromTZData(name, rulesOf(rome))
		require.NoError(t, err)
		got := trip(t, time.Date(2026, time.March, 28, 9, 0, 0, 0, own))
		assert.Equal(t, name, got.Location().String())
		for at := time.Date(1850, time.January, 1, 1, 0, 0, 0, rome); at.Year() < 2200; at = at.AddDate(0, 0, 37) {
			require.Equal(t, at.String(), at.In(got.Location()).String())
		}
	}
}

func TestAZoneWithOtherRulesHereKeepsTheTimeOfDay(t *testing.T) {
	at := time.Unix(0, 0)
	for _, z := range []zone{{namedZone, 1800, "Europe/Rome"}, {namedZone, 1800, "Mars/Tharsis"}, {localZone, 1801, ""}, {ownZone, 1800, "x\x00y"}} {
		got := z.place(at)
		assert.True(t, got.Equal(at))
		assert.Equal(t, z.offset, offsetOf(got))
	}
}

// The test runs itself as another host's worker, which prints a local time.
func TestALocalTimeKeepsItsZoneOnAHostInAnother(t *testing.T) {
	if os.Getenv("GALE_TEST_OTHER_HOST") != "" {
		fmt.Printf("%x\n", AppendTime(nil, time.Date(2026, time.October, 3, 9, 0, 0, 0, time.Local)))
		return
	}
	other := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	other.Env = append(os.Environ(), "GALE_TEST_OTHER_HOST=1", "TZ=Australia/Lord_Howe")
	out, err := other.Output()
	require.NoError(t, err)
	var data []byte
	_, err = fmt.Sscanf(string(out), "%x", &data)
	require.NoError(t, err)
	got, _, err := ReadTime(data)
	require.NoError(t, err)
	assert.Equal(t, "2026-10-03T09:00:00+10:30", got.Format(time.RFC3339))
	assert.Equal(t, "2026-10-04T09:00:00+11:00", got.AddDate(0, 0, 1).Format(time.RFC3339))
}

func TestTimesInKnownZonesAllocateNothing(t *testing.T) {
	for _, l := range []*time.Location{time.Local, time.FixedZone("IST", 19800), location(t, "Europe/Rome")} {
		encoding, decoding := allocations(t, time.Unix(1383260400, 0).In(l))
		assert.Zero(t, encoding+decoding, l)
	}
}

func TestTheZonesThatAreRememberedAreBounded(t *testing.T) {
	for offset := range maxLocated + 1 {
		require.Equal(t, offset, offsetOf(zone{fixedZone, offset, ""}.place(time.Time{})))
	}
	assert.LessOrEqual(t, len(*located.Load()), maxLocated)
}
