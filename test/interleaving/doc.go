// Package interleaving holds only tests: seeded workloads and faults on the fake's server, in virtual
// time, with every grant checked against all earlier ones.
package interleaving
