//go:build unix

package main

import (
	"errors"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A family is a command's process group and, on Linux, every other process below its keeper.
type family struct{ keeper, group int }

// A relative is a process below a keeper.
type relative struct{ pid, group int }

// signalGroup reports whether the group has a member, be it one that zklock may not signal.
func (f family) signalGroup(sig syscall.Signal) bool {
	return !errors.Is(unix.Kill(-f.group, sig), unix.ESRCH)
}

// signal sends sig once to each member. Parents get it before their children, or a script would
// see its step end and go on to the next. CONT goes the other way, so that no shell sees a job stopped.
func (f family) signal(sig syscall.Signal) {
	switch sig {
	case unix.SIGKILL:
		f.signalGroup(sig)
		signalEach(f.strays(), sig)
	case unix.SIGSTOP:
		f.signalGroup(sig)
		// A process may fork between the look and the signal. The bound is for one that zklock may not stop.
		var stopped []int
		for range 10 {
			strays := f.strays()
			if slices.Equal(strays, stopped) {
				return
			}
			signalEach(strays, sig)
			stopped = strays
		}
	case unix.SIGCONT:
		strays := f.strays()
		slices.Reverse(strays)
		signalEach(strays, sig)
		f.signalGroup(sig)
	default:
		strays := f.strays() // first, since a look can miss a child whose parent dies during it
		f.signalGroup(sig)
		signalEach(strays, sig)
	}
}

// strays returns the members outside the group, each after its parent.
func (f family) strays() (pids []int) {
	for _, r := range descendants(f.keeper) {
		if r.group != f.group {
			pids = append(pids, r.pid)
		}
	}
	return pids
}

func signalEach(pids []int, sig syscall.Signal) {
	for _, pid := range pids {
		_ = unix.Kill(pid, sig) // it has ended, or belongs to another user
	}
}
