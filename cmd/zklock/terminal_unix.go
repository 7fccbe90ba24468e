//go:build unix

package main

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A terminal is zklock's controlling terminal, which only one process group can read at a time.
// Failures to change it are ignored: they mean that it has hung up.
type terminal struct {
	fd     int         // negative if there is no terminal
	wanted bool        // the job is to have it whenever zklock is in the foreground
	lent   bool        // the job has it
	modes  *term.State // as they were when it was last lent
}

func openTerminal() *terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return &terminal{fd: -1}
	}
	// In a pipeline a neighbour such as a pager may need the terminal,
	// so there the job gets it only by trying to use it.
	return &terminal{fd: fd, wanted: isTerminal(os.Stdin) && isTerminal(os.Stdout)}
}

func (t *terminal) exists() bool { return t.fd >= 0 }

// inForeground reports whether zklock's own group has the terminal.
func (t *terminal) inForeground() bool {
	group, err := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP)
	return err == nil && group == ownGroup()
}

// lend gives the terminal to group, if it is wanted and zklock has it to give.
func (t *terminal) lend(group int) {
	if t.beginLoan() {
		_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, group)
	}
}

// beginLoan reports whether the job is to be given the terminal now, and if so counts it as lent.
func (t *terminal) beginLoan() bool {
	if !t.wanted || !t.inForeground() {
		return false
	}
	t.lent = true
	t.modes, _ = term.GetState(t.fd)
	return true
}

// takeBack undoes lend, if there is anything to undo.
func (t *terminal) takeBack() {
	if t.lent {
		t.lent = false
		_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, ownGroup())
	}
}

// restoreModes turns back on what a killed command had turned off, such as echo.
func (t *terminal) restoreModes() {
	if t.modes != nil {
		_ = term.Restore(t.fd, t.modes)
	}
}

func ownGroup() int {
	group, _ := unix.Getpgid(0) // cannot fail for the caller
	return group
}

// underJobControl reports whether a shell made zklock's process group, and so can resume it.
// Under "ssh -t" or "docker run -t" the group is the session's first.
func underJobControl() bool {
	session, _ := unix.Getsid(0) // cannot fail for the caller
	return session != ownGroup()
}

// exitWith ends the process. In a script on a terminal, the status of Ctrl-C is given by dying
// of INT, which the script reads as the same number: bash carries on after any other ending.
func exitWith(status int) {
	if status == exitSignalBase+int(unix.SIGINT) && ownGroup() != os.Getpid() && openTerminal().exists() {
		signal.Reset(unix.SIGINT)
		_ = unix.Kill(os.Getpid(), unix.SIGINT)
		time.Sleep(100 * time.Millisecond) // another thread may be the one to take the signal
	}
	os.Exit(status)
}
