package topology_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/bolt"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/spout"
	"github.com/gale-stream/gale/topology"
	"github.com/gale-stream/gale/topology/topotest"
)

type cents int

const (
	refunds bolt.Output[int] = "refunds"
	unread  bolt.Output[int] = "unread"
)

func TestEmittingToAnUndeclaredOutputFailsThatCallAlone(t *testing.T) {
	for name, test := range map[string]struct {
		emit func(bolt.Caller)
		want string
	}{
		"a typo": {
			func(c bolt.Caller) { bolt.Output[int]("refnuds").Emit(c, 0) },
			`the output "refnuds" is not declared, and the bolt has only ["refunds" "unread"]; correct the name, or declare it with topology.Output`,
		},
		"a typo in EmitTo": {
			func(c bolt.Caller) { bolt.Output[int]("refnuds").EmitTo(c, 0, 0) },
			`the output "refnuds" is not declared`,
		},
		"another type": {
			func(c bolt.Caller) { bolt.Output[cents]("refunds").Emit(c, 0) },
			`the output "refunds" carries int, but the bolt emitted topology_test.cents; use the same bolt.Output`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
				tap := topotest.NewTap[int]()
				h.Start(func(b *topology.Builder) {
					in := topology.AddSpout(b, "in", spout.Values(1, 2, 3))
					split := topology.AddBolt(b, "split", in.Shuffle(), bolt.Of(func(c *bolt.Call[int], n int) error {
						refunds.Emit(c, n)
						unread.Emit(c, n)
						if n == 2 {
							test.emit(c)
						}
						return nil
					}))
					topology.AddSink(b, "tap", topology.Output(split, refunds).Shuffle(), tap.Sink)
					topology.Output(split, unread)
				})
				h.Wait()
				assert.Equal(t, []int{1, 3}, tap.Values())
				assert.Equal(t, outcome.Ledger{Emitted: 3, Complete: 2, Failed: 1}, h.Ledger())
				require.Len(t, h.Errors()["split"], 1)
				assert.Contains(t, h.Errors()["split"][0], test.want)
				assert.Contains(t, h.Errors()["split"][0], "outputs_test.go", "the error shows the line that emitted")
			})
		})
	}
}

func TestABoltWithNoSideOutputsCannotEmitToOne(t *testing.T) {
	topotest.Run(t, func(t *testing.T, h *topotest.Harness) {
		feed, _ := topotest.Bolt(h, bolt.Of(func(c *bolt.Call[int], n int) error {
			refunds.Emit(c, n)
			return nil
		}), nil)
		feed.Send(1)
		require.Len(t, h.Errors()["bolt"], 1)
		assert.Contains(t, h.Errors()["bolt"][0], `the output "refunds" is not declared, and the bolt has no side outputs`)
	})
}

func TestBuildRefusesOutputsThatCouldNotCarryTheirValues(t *testing.T) {
	_, err := topology.Build("test", func(b *topology.Builder) {
		in := topology.AddSpout(b, "in", spout.Values(1))
		split := topology.AddBolt(b, "split", in.Shuffle(), pass)
		topology.Output(split, refunds)
		topology.Output(split, refunds) // the same declaration twice is no fault
		topology.Output(split, bolt.Output[cents](refunds))

		stored := topology.AddStateful(b, "store", in.Global(), func(*bolt.State[int, int]) sink { return sink{} })
		topology.Output(stored, refunds)
		topology.AddSink(b, "after", stored.Shuffle(), bolt.Each(func(bolt.None) error { return nil }))
	})
	var faults topology.Faults
	require.ErrorAs(t, err, &faults)
	const remedy = "give the stateful bolt an output type other than bolt.None"
	assert.Subset(t, faults, topology.Faults{
		{
			Component: "split", Kind: topology.InvalidType,
			Problem: `its output "refunds" is declared with different types, int and topology_test.cents`, Remedy: "use one type, or rename one output",
		},
		{Component: "store", Kind: topology.InvalidWiring, Problem: `it is a sink, so it has no output "refunds"`, Remedy: remedy},
		{Component: "after", Kind: topology.InvalidWiring, Problem: `it reads "store", which is a sink`, Remedy: remedy},
	})
}
