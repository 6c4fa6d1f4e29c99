//go:build unix

package main

import (
	"testing"

	"github.com/gale-stream/gale/internal/testing/connectors"
)

func TestResultsAreStoredInPostgreSQL(t *testing.T) {
	t.Parallel()
	testStoring(t, connectors.StartPostgres(t).URL())
}
