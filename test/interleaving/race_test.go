//go:build race

package interleaving

// The race detector makes each seed several times dearer.
const defaultInterleavings = 500
