package supervisor_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/supervisor"
)

func TestWrongSettingsWriteNothing(t *testing.T) {
	t.Setenv("GALE_CLUSTER", "")
	dir := filepath.Join(t.TempDir(), "new")
	for want, cfg := range map[string]supervisor.Config{
		"--dir is needed":     {},
		`--name is "a/b"`:     {Dir: dir, Name: "a/b"},
		"--slots is 0":        {Dir: dir, Hardware: &supervisor.Hardware{}},
		`the tag "a b"`:       {Dir: dir, Hardware: &supervisor.Hardware{Slots: 1, Tags: []string{"a b"}}},
		"--secrets: ":         {Dir: dir, Secrets: supervisor.Secrets{Dir: dir}},
		"--http: ":            {Dir: dir, HTTP: "nowhere"},
		"no cluster is given": {Dir: dir, Name: "s1"},
	} {
		err := supervisor.Run(t.Context(), cfg)
		assert.ErrorIs(t, err, supervisor.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
	assert.NoDirExists(t, dir)
}

func TestALaterSupervisorTakesTheName(t *testing.T) {
	node, err := nimbus.Start(t.Context(), nimbus.Config{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	ctx, leave := context.WithCancel(t.Context())
	defer leave()

	first := supervisor.Config{Dir: t.TempDir(), ClusterFile: node.ClusterFile(), Name: "s1"}
	second, left := first, make(chan error, 1)
	second.Dir = t.TempDir()
	first.Ready = func() { go func() { left <- supervisor.Run(ctx, second) }() }
	require.ErrorIs(t, supervisor.Run(ctx, first), supervisor.ErrSuperseded)
	leave()
	assert.NoError(t, <-left)
}
