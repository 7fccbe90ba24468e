//go:build unix && !linux

package main

// descendants finds none: these systems give an orphan to init, where nothing tells whose it was.
func descendants(int) []relative { return nil }
