// Package perfguard decides how complete a result is, and whether that is enough.
//
// [Judge] is the performance bolt: it confirms or rejects each call of the bolt that it is paired
// with. A [Store] is the shadow store: it holds results until their epochs are settled, and then
// gives each its level.
//
// A level may understate, and never overstates. The package is pure: it starts no goroutine,
// reads no clock and does no I/O.
package perfguard
