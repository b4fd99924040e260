// Package routing decides who is in a cluster, which node hosts which service, and who owns
// each piece of single-owner work.
//
// Every node runs a [Machine] over one shared log, which gives all readers the same events
// in the same order. The machine does no I/O and reads no clock: its driver feeds it the log
// with [Machine.Apply], appends what [Machine.Outbox] returns, and acts on [Machine.Tick].
// Times are readings of one monotonic clock, from any origin.
//
// The result is a [Table], an immutable snapshot that any goroutine may read.
package routing
