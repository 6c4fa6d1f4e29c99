//go:build unix

package main

import (
	"testing"

	"github.com/gale-stream/gale/internal/connectortest"
)

func TestResultsAreStoredInPostgreSQL(t *testing.T) {
	t.Parallel()
	testStoring(t, connectortest.StartPostgres(t).URL())
}
