// Package e2e tests whole clusters, through the commands that users type. Most tests simulate the
// processes on a fake clock. Those that need the operating system itself start real ones.
package e2e
