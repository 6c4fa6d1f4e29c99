package otelgale_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/gale-stream/gale/internal/testing/localrun"
	"github.com/gale-stream/gale/nimbus"
	"github.com/gale-stream/gale/otelgale"
	"github.com/gale-stream/gale/outcome"
	"github.com/gale-stream/gale/service"
	"github.com/gale-stream/gale/supervisor"
	"github.com/gale-stream/gale/topology"
)

const endpointName = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"

func TestMain(m *testing.M) {
	nimbus.RunIfWorker(buildWorker)
	m.Run()
}

// buildWorker sets tracing up as a user's program does, from the environment.
func buildWorker([]string) (*topology.Topology, error) {
	if os.Getenv(endpointName) == "" {
		return nil, errors.New("the worker has not been told of the test's collector")
	}
	exporter, err := otlptracehttp.New(context.Background())
	if err != nil {
		return nil, err
	}
	process, err := resource.New(context.Background(), resource.WithProcessPID())
	if err != nil {
		return nil, err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(process))
	otelgale.Use(provider)
	return (&shop{own: provider.Tracer("shop")}).build(2)
}

// startCluster returns the cluster file of a nimbus and two supervisors in this process.
func startCluster(t *testing.T) string {
	dir := t.TempDir()
	node, err := nimbus.Start(t.Context(), nimbus.Config{Dir: filepath.Join(dir, "nimbus")})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	secrets := filepath.Join(dir, "secrets")
	require.NoError(t, os.Mkdir(secrets, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(secrets, secretName), []byte("open sesame"), 0o600))
	for _, name := range []string{"a", "b"} {
		ready, stopped := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(stopped)
			assert.NoError(t, supervisor.Run(t.Context(), supervisor.Config{
				Dir: filepath.Join(dir, name), Name: name, ClusterFile: node.ClusterFile(), Hardware: &supervisor.Hardware{Slots: 1, Class: "test"},
				Secrets: supervisor.Secrets{Dir: secrets}, Ready: func() { close(ready) },
			}))
		}()
		t.Cleanup(func() { <-stopped })
		select {
		case <-ready:
		case <-stopped:
			t.FailNow()
		}
	}
	return node.ClusterFile()
}

func TestATraceCrossesWorkerProcessesFromADialledPort(t *testing.T) {
	c, file := startCollector(t), startCluster(t)
	s := &shop{own: exportTo(t, c.url).Tracer("front")}
	built, err := s.build(2)
	require.NoError(t, err)
	client, err := nimbus.Dial(t.Context(), file)
	require.NoError(t, err)
	defer client.Close()
	_, err = client.Submit(t.Context(), nimbus.Submission{Topology: built, Slots: 1, Secrets: []string{secretName}, Env: map[string]string{
		endpointName: c.url, "OTEL_SERVICE_NAME": "shop", "OTEL_BSP_SCHEDULE_DELAY": "20",
	}})
	require.NoError(t, err)
	localrun.Eventually(t, "the port was served", func() bool {
		s.Port, err = service.Dial[string, string](t.Context(), file, "shop", "orders")
		return !errors.Is(err, service.ErrUnavailable)
	})
	require.NoError(t, err)
	defer s.Close()

	caller, answer := s.askInSpan(t.Context(), "tea")
	require.Equal(t, outcome.Complete, answer.Outcome)
	stock := assertWholeOrder(t, c, caller)
	assert.NotEqual(t, stock[0].value("process.pid").GetIntValue(), stock[1].value("process.pid").GetIntValue())
	assert.Equal(t, "shop", stock[0].text("service.name"))

	caller, _ = s.askInSpan(t.Context(), "leak")
	for _, name := range []string{"root orders", "call check"} {
		assert.Contains(t, c.await(caller.TraceID().String(), name).GetStatus().GetMessage(), "cannot log in with [secret]", name)
	}
}
