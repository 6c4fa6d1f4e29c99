//go:build unix

package filespout_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/spout/filespout/textfile"
)

// rigged runs a test on a fake clock, with a rig that reads a pattern in a new folder.
func rigged(t *testing.T, follow bool, pattern string, test func(*testing.T, folder, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := folder{t, t.TempDir()}
		test(t, f, newRig(t, config{Paths: []string{f.path(pattern)}, Follow: follow}))
	})
}

func (f folder) remove(name string) { require.NoError(f.t, os.Remove(f.path(name))) }

// date gives a file a time, counted from the fake clock's.
func (f folder) date(name string, d time.Duration) {
	require.NoError(f.t, os.Chtimes(f.path(name), time.Time{}, time.Now().Add(d)))
}

func text(lines []string) string { return strings.Join(lines, "\n") + "\n" }

func TestAnExportThatDiffersInOneLineIsReadWhole(t *testing.T) {
	for _, follow := range []bool{false, true} {
		rigged(t, follow, "stock.csv", func(t *testing.T, f folder, r *rig) {
			lines := numbered("item ", 3000)
			f.append("stock.csv", text(lines))
			r.run()
			for _, changed := range []int{1, 1500, 2999} {
				lines[changed] = strings.ToUpper(lines[changed])
				f.remove("stock.csv")
				f.append("stock.csv", text(lines))
				assert.Empty(t, miscounted(lines, r.run()), changed)
				assert.Len(t, r.positions, 1)
			}
			assert.Empty(t, r.missed)
		})
	}
}

func TestALineThatWasTakenForWholeComesAgainAndCountsAsLost(t *testing.T) {
	for _, before := range []string{"ann,100\n", ""} {
		rigged(t, false, "pay.csv", func(t *testing.T, f folder, r *rig) {
			f.append("pay.csv", before+"bob,12")
			assert.Contains(t, r.run(), "bob,12")
			assert.Empty(t, r.run())
			f.append("pay.csv", "500\neve,7")
			assert.Equal(t, []string{"bob,12500", "eve,7"}, r.run())
			f.append("pay.csv", "\nfay,1\n")
			assert.Equal(t, []string{"fay,1"}, r.run())
			require.Len(t, r.missed, 1)
			assert.ErrorIs(t, r.missed[0].Cause, textfile.ErrTorn)
			assert.EqualValues(t, 1, r.missed[0].Records)
		})
	}
}

func TestARunWaitsForAWriterThatIsInTheMiddleOfALine(t *testing.T) {
	rigged(t, false, "pay.csv", func(t *testing.T, f folder, r *rig) {
		f.append("pay.csv", "ann,100\nbob,12")
		f.date("pay.csv", 0)
		time.AfterFunc(textfile.Patience/2, func() { f.append("pay.csv", "500\n") })
		assert.Equal(t, []string{"ann,100", "bob,12500"}, r.run())
		assert.Empty(t, r.missed)
	})
}

func TestWhatIsGoneUnreadIsLost(t *testing.T) {
	for name, destroy := range map[string]func(folder){
		"deleted":   func(f folder) { f.remove("app.log") },
		"truncated": func(f folder) { f.rewrite("app.log", "") },
	} {
		rigged(t, true, "app.log", func(t *testing.T, f folder, r *rig) {
			f.append("app.log", text(numbered("line ", 100)))
			r.start(1)
			r.settle()
			r.crash(func(int) int { return 10 })
			destroy(f)
			assert.Empty(t, r.run())
			require.Len(t, r.missed, 1, name)
			assert.Equal(t, outcome.Lost, r.missed[0].Outcome)
			assert.EqualValues(t, spout.Unknown, r.missed[0].Records)
			assert.ErrorContains(t, r.missed[0].Cause, "app.log was deleted or overwritten before it was read from line 11 on")
			assert.Empty(t, r.positions)
		})
	}
}

func TestAFileThatIsDeletedWhileItIsReadIsReadToItsEnd(t *testing.T) {
	rigged(t, true, "*", func(t *testing.T, f folder, r *rig) {
		lines := numbered("line ", 30_000)
		f.append("app.log", text(lines))
		r.start(1)
		r.step()
		r.step()
		f.remove("app.log")
		assert.Empty(t, miscounted(lines, r.finish()))
		assert.Empty(t, r.missed)
		assert.Empty(t, r.positions)
	})
}

func TestLinesThatCopytruncateDropsAreNotRepeatedIfTheyWereRead(t *testing.T) {
	rigged(t, true, "app.log", func(t *testing.T, f folder, r *rig) {
		f.append("app.log", "a\nb\n")
		r.start(1)
		r.settle()
		f.append("app.log.1", "a\nb\n")
		f.date("app.log.1", 0)
		f.append("app.log", "c\n")
		r.step()
		r.step()
		f.rewrite("app.log", "d\n")
		assert.Equal(t, []string{"a", "b", "c", "d"}, r.finish())
		assert.Empty(t, r.missed)
	})
}

func TestWhatWasRotatedBeforeTheFirstStartIsNotRead(t *testing.T) {
	rigged(t, true, "app.log", func(t *testing.T, f folder, r *rig) {
		f.append("app.log.1", "old\n")
		f.date("app.log.1", -time.Hour)
		f.append("app.log", "new\n")
		r.start(1)
		r.settle()
		f.append("app.log.1.gz", zipped(t, "old\n"))
		r.settle()
		f.date("app.log.1.gz", -2*time.Hour)
		f.remove("app.log.1")
		assert.Equal(t, []string{"new"}, r.finish())
	})
}

func TestAPositionOutlivesItsPathsButNotItsFile(t *testing.T) {
	rigged(t, false, "a", func(t *testing.T, f folder, r *rig) {
		f.append("a", "a\n")
		f.append("b", "b\n")
		r.run()
		r.config.Paths = []string{f.path("b")}
		f.append("a", "more\n")
		assert.Equal(t, []string{"b"}, r.run())
		r.config.Paths = []string{f.path("a")}
		f.remove("b")
		assert.Equal(t, []string{"more"}, r.run())
		assert.Len(t, r.positions, 1)
	})
}

func TestABacklogHoldsTheWatermarkBeforeAnyOfItIsRead(t *testing.T) {
	rigged(t, true, "*", func(t *testing.T, f folder, r *rig) {
		const files = 300 // more than are kept open
		for i := range files {
			f.append(fmt.Sprint(i), fmt.Sprintln("line of", i))
		}
		r.start(1)
		r.step()
		require.Empty(t, r.tasks[0].events)
		require.Len(t, r.tasks[0].lags, files)
		for _, lag := range r.tasks[0].lags {
			require.Positive(t, lag)
		}
		for range files / 4 {
			r.step()
		}
		if open, err := os.ReadDir("/dev/fd"); err == nil {
			assert.Less(t, len(open), files*2/3)
		}
		r.stop()
		assert.Len(t, r.lines, files)
	})
}

func TestOneBadEntryStopsNoOtherFile(t *testing.T) {
	rigged(t, true, "*", func(t *testing.T, f folder, r *rig) {
		require.NoError(t, syscall.Mkfifo(f.path("pipe"), 0o600))
		require.NoError(t, os.Symlink("loop", f.path("loop")))
		require.NoError(t, os.Symlink("gone", f.path("dangling")))
		f.append("archive.zst", "\x28\xb5\x2f\xfd\n")
		f.append("good", "a\n")
		r.start(1)
		r.settle()
		f.remove("archive.zst")
		assert.Equal(t, []string{"a"}, r.finish())
		require.Len(t, r.missed, 1)
		assert.ErrorContains(t, r.missed[0].Cause, "archive.zst is gone, and could never be read")
	})
}

func TestALineThatIsNotUTF8Fails(t *testing.T) {
	rigged(t, false, "in", func(t *testing.T, f folder, r *rig) {
		f.append("in", "tea\ncaf\xe9\nmilk\n")
		assert.Equal(t, []string{"tea", "milk"}, r.run())
		require.Len(t, r.missed, 1)
		assert.Equal(t, outcome.Failed, r.missed[0].Outcome)
		assert.ErrorContains(t, r.missed[0].Cause, "in:2: the text is not UTF-8")
	})
}

func TestALineThatIsMendedPastThePositionRepeatsNothing(t *testing.T) {
	rigged(t, false, "in", func(t *testing.T, f folder, r *rig) {
		f.append("in", "tea\nmilk\ncaf\xe9\nwater\n")
		r.start(1)
		r.settle()
		r.crash(func(int) int { return 2 })
		f.append("saved", "tea\nmilk\ncafé\nwater\n")
		f.rename("saved", "in")
		assert.Equal(t, []string{"café", "water"}, r.run())
		assert.Empty(t, r.missed)
	})
}
