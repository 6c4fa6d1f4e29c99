// Package connector is a kit for writing spouts and sinks. The built-in connectors are made of it.
//
// For a spout it has a [Decoder], which accounts for the records that yield no tuple, and an [Outage]
// for a source that cannot be reached. For a sink it has [NewSink], which keeps an epoch's tuples until
// a [Target] has taken them.
package connector
