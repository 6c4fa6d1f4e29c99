package state

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each file in testdata/format1-stages is a log that leads the submission x to one stage, and then the
// snapshot of that state. A release that kept flags in place of stages wrote them. They are never rewritten.
func TestStoredLogsAndSnapshotsLeadToTheSameStage(t *testing.T) {
	samples := map[string]Stage{
		"submitted": Submitted, "opening": Opening, "running": Running, "handing-over": HandingOver, "pending": Pending,
		"starting": Starting, "stopping": Stopping, "final-hand-over": FinalHandOver, "final-pending": FinalPending,
		"final-starting": FinalStarting, "finished": Finished, "stopped": Stopped, "cut-short": CutShort,
		"withdrawn": Withdrawn, "failed-to-start": FailedToStart, "failed": Failed, "failed-stopping": FailedStopping,
	}
	require.Len(t, samples, len(stages))
	for name, want := range samples {
		t.Run(name, func(t *testing.T) {
			data, err := os.ReadFile("testdata/format1-stages/" + name + ".jsonl")
			require.NoError(t, err)
			lines := slices.Collect(bytes.Lines(data))
			log, snapshot := lines[:len(lines)-1], lines[len(lines)-1]

			replayed := New()
			for _, entry := range log {
				c, err := DecodeCommand(entry)
				require.NoError(t, err)
				require.True(t, replayed.Apply(c), "%s", entry)
			}
			restored, err := DecodeSnapshot(snapshot)
			require.NoError(t, err)
			assert.Equal(t, want, restored.Topologies["x"].Stage)
			assert.Equal(t, restored, replayed)

			if want == CutShort { // that release left this key set, and never read it again
				snapshot = bytes.Replace(snapshot, []byte(`"encore":true,`), nil, 1)
			}
			again, err := EncodeSnapshot(replayed)
			require.NoError(t, err)
			assert.JSONEq(t, string(snapshot), string(again))
		})
	}
}

func TestASnapshotWithAnUnknownStageIsRefused(t *testing.T) {
	_, snapshot := storedSamples(t)
	_, err := DecodeSnapshot(bytes.Replace(snapshot, []byte(`"state":"`), []byte(`"state":"un`), 1))
	assert.ErrorContains(t, err, "damaged")
}

func TestTransitionsNeverTakeAnythingBack(t *testing.T) {
	reached := map[Stage]bool{}
	for from := range otherwise {
		for e := range event(len(transitions)) {
			to, ok := from.after(e)
			if !ok {
				continue
			}
			reached[to] = true
			assert.False(t, from.Public().Ended(), "stage %d has ended, and event %d leaves it", from, e)
			assert.True(t, to.Established() || !from.Established(), "stage %d, event %d", from, e)
			assert.True(t, to.StopRequested() || !from.StopRequested(), "stage %d, event %d", from, e)
		}
		assert.Equal(t, !from.Public().Ended(), from.allows(failed), "stage %d", from)
		assert.Equal(t, !from.Public().Ended() && !from.StopRequested(), from.allows(toldToStop), "stage %d", from)
	}
	assert.Len(t, reached, len(stages))
}
