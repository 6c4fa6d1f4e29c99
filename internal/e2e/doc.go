// Package e2e tests a cluster of real processes, through the commands that users type.
package e2e
