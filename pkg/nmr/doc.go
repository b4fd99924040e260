// Package nmr is the normalized message router: messages, the four exchange
// patterns, and their delivery inside one process.
//
// A consumer starts exchanges on a [Channel]. A provider is a [Handler] that is
// activated on a [Router]. One line joins the two:
//
//	channel := nmr.NewChannel(router.Deliver, nmr.Limits{})
//
// A node puts the cluster between them instead, and neither side can tell: both
// see only what would survive the trip. Errors arrive as a [Failure], and a
// provider's context carries the consumer's deadline and cancellation but none
// of its values.
package nmr
