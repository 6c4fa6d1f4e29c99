// Package sim holds what the simulators have in common: random times, arrivals, and the checking of
// a scenario. Package batch simulates micro-batches, package stream a topology, and package study
// runs either from a file.
package sim

// MaxEvents is the most events that one run of a simulator may take.
const MaxEvents = 200_000_000
