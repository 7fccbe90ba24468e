//go:build race

package zklock_test

// The race detector makes each seed several times dearer.
const defaultInterleavings = 500
