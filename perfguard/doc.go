// Package perfguard decides how complete a result is, and whether that is enough. Gale's engine runs on it, and
// it also works by itself.
//
// A level is the fraction of the work that was done, from 0 to 1, and a guarantee is the least level that is
// acceptable. A root is a tuple from a spout, with all the tuples that derive from it. An epoch is a numbered
// slice of the stream. A level may understate how complete a result is, and never overstates it.
//
// There are three parts:
//
//   - [Judge] is the performance bolt. It confirms or rejects one call of a bolt, so that the losses along a
//     tuple's path never take it below its guarantee.
//   - A [Tally] adds up the levels of many roots, and [Meets] compares their mean with a guarantee.
//   - A [Store] is the shadow store. It holds results, such as totals, until all the roots behind them have
//     ended. It then gives each result its level, and says whether it may be released.
//
// The messages are named as in Munshi, Saha and Goswami, "Theories of Real Time Stream Processing Architecture
// Using Task Forking Model".
//
// The package starts no goroutine, reads no clock and does no I/O. Nothing in it locks.
package perfguard
