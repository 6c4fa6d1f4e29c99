// Package connector is a kit for writing spouts and sinks. The built-in connectors are made of it.
//
// To write a sink, implement [Target] and give it to [NewSink]. The kit gathers each epoch's tuples,
// keeps them through outages until the target has taken them, and deals with dead letters. Each epoch
// comes with a [Key], by which the target writes it exactly once.
//
// A spout implements the interfaces of package spout itself. It passes its records through a [Decoder],
// which accounts for those that yield no tuple, and logs a source that cannot be reached with an [Outage].
//
// Package connectortest takes either kind through restarts, outages and bad records. docs/connectors.md
// has a whole sink with its test.
package connector
