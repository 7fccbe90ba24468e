// Package order tests who enters when, and how many enter at all, when a lock is offered more calls
// than it can serve. It runs on the fake's clock, across a simulated network, so that its times do not
// depend on the machine.
package order
