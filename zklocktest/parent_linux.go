package zklocktest

import "syscall"

// dieWithParent also takes the server out of reach of the terminal's Ctrl-C, so
// that a program can still release its locks on the way out.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
