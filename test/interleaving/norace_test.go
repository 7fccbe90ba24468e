//go:build !race

package interleaving

const defaultInterleavings = 3000
