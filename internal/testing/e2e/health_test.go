//go:build unix

package e2e

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/internal/control"
	"github.com/gale-stream/gale/topology"
)

// verdict waits for a verdict. It asks once a second, for longer than a minute takes to pass.
func (f *farm) verdict(want control.Verdict) {
	f.t.Helper()
	for range 120 {
		if f.until("it has a status", func(control.Status) bool { return true }).Health.Verdict == want {
			return
		}
		time.Sleep(time.Second)
	}
	require.Fail(f.t, "the verdict is not "+string(want), f.gale("status", "p"))
}

func TestACrashLoopIsNamedAndTheLevelThatItCostIsExplained(t *testing.T) {
	simulated(t, func(t *simulation) {
		f := startFarm(t, "a")
		t.start(t.install(f, "live", func(b *topology.Builder) {
			b.Set(topology.EpochLength(time.Second))
			in := topology.AddSpout(b, "in", func() *unreachable { return &unreachable{down: new(atomic.Bool)} })
			topology.AddSink(b, "out", in.Global(), func() target { return target{} })
		}, "--workers", "1")).Exits(0)
		var dead []int
		for range 3 {
			dead = append(dead, f.flows(dead...).Workers[0].PID)
			t.signalWorker(dead[len(dead)-1], syscall.SIGKILL)
			time.Sleep(6 * time.Second) // so that no two crashes are in a row
		}
		f.verdict(control.VerdictCrashLoop)
		for _, args := range []string{"list", "status", "status p"} {
			assert.Regexp(t, `(?s)^p is in a crash loop, with 3 restarts in the last minute; .*\np +1 .* crash loop `, f.gale(strings.Fields(args)...))
		}

		f.verdict(control.VerdictHealthy)
		shown, v := f.gale("status", "p"), f.view("status", "p")
		assert.Regexp(t, `\nHealth: healthy since .*; level 100% over [\d,]+ roots in the last minute\n`, shown)
		assert.Regexp(t, `\np +1 +running .* unknown +100% +3\n`, shown)
		assert.Contains(t, shown, "So the level since the start is unknown, and counts as 0. The roots that were counted have a level of ")
		assert.Equal(t, []float64{0, 1, 1}, []float64{v.Level, v.Recent.Level, v.Spouts[0].Recent.Level})
	})
}
