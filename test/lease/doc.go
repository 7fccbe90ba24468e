// Package lease tests on real ensembles that a holder is told before the leader expires its
// session, when the links between servers fail in the ways that mislead a client the most.
package lease
