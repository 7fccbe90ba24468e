// Package cli tests the zklock command as its users run it.
package cli
