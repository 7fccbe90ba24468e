//go:build !race

package zklock_test

const defaultInterleavings = 3000
