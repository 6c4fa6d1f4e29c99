package jsonlsink

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
)

func TestOpenLeavesAnEpochThatAnotherWorkerIsAppending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, opened := filepath.Join(t.TempDir(), "out"), make(chan error)
		require.NoError(t, withJournal(t.Context(), path, func(j *journal) error {
			require.NoError(t, j.save(mark{Version: markVersion, Writer: "old", Epoch: 1, End: 4}))
			_, err := j.file.WriteString("1\n")
			require.NoError(t, err)
			go func() { opened <- (&output[int]{config: Config[int]{Path: path}}).Open(t.Context(), bolt.Task{}) }()
			synctest.Wait()
			_, err = j.file.WriteString("2\n")
			return err
		}))
		require.NoError(t, <-opened)
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, "1\n2\n", string(text))
	})
}
