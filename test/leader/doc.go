// Package leader holds no code, only tests of elections, watching, revocation, and weighted and
// shared semaphores. Most run twice: on the fake's clock, and on a real server.
package leader
