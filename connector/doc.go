// Package connector is a kit for writing spouts and sinks. The built-in connectors are written with it.
//
// To write a sink, implement [Target] and give it to [NewSink]. The kit gathers each epoch's tuples, keeps them
// through outages until the target has written them, and handles dead letters. Each epoch comes with a [Key],
// which lets the target write it exactly once.
//
// A spout implements the interfaces of package spout directly. It passes its records through a [Decoder], which
// accounts for records that cannot be decoded, and reports an unreachable source with an [Outage].
//
// Package connectortest tests a spout or sink against restarts, outages and bad records. docs/connectors.md has a
// whole sink with its test.
package connector
