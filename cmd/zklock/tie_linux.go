package main

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// startTied starts command, which must lead a new process group, so that the kernel kills the
// group if zklock dies before calling untie.
func startTied(command *exec.Cmd) (untie func(), err error) {
	// Adopt the command's orphans. Left to an init that does not reap, as in many containers,
	// they would stay in the group as zombies and it would never be seen to end.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("adopting the command's orphans: %w", err)
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}

	// Pdeathsig holds from the first instruction, but for the command alone.
	// It follows the starting thread, which therefore has to last.
	runtime.LockOSThread()
	command.SysProcAttr.Pdeathsig = unix.SIGKILL
	if err := command.Start(); err != nil {
		return nil, err
	}

	// The pipe covers the group. When one end closes, the kernel sends the other end's I/O signal
	// to its owner; here that is KILL, to the group. Only zklock's death closes them, in either order.
	group := command.Process.Pid
	for _, end := range pipe {
		err = errors.Join(err,
			fcntl(end, unix.F_SETOWN, -group), fcntl(end, unix.F_SETSIG, int(unix.SIGKILL)), fcntl(end, unix.F_SETFL, unix.O_ASYNC))
	}
	if err != nil {
		_ = unix.Kill(-group, unix.SIGKILL)
		return nil, fmt.Errorf("tying the command's life to zklock's: %w", err)
	}
	return func() {
		for _, end := range pipe {
			_ = fcntl(end, unix.F_SETFL, 0)
		}
	}, nil
}

func fcntl(fd, command, arg int) error {
	_, err := unix.FcntlInt(uintptr(fd), command, arg)
	return err
}
