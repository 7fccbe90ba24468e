// Package fault holds the tests that put every lock type through faults on
// real servers: partitions, expiry, lost replies, elections and sheer numbers.
package fault
