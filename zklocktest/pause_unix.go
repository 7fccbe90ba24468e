//go:build unix

package zklocktest

import (
	"os"
	"syscall"
)

func setPaused(p *os.Process, paused bool) error {
	if paused {
		return p.Signal(syscall.SIGSTOP)
	}
	return p.Signal(syscall.SIGCONT)
}
