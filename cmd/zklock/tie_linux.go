package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// startTied starts the ordered command so that the keeper adopts its orphans,
// and the kernel kills its group if the keeper dies before calling untie.
func startTied(o order) (group int, untie func(), err error) {
	// For top, which would say "exe". Under zklock's name, "killall -9 zklock" would hit the keeper too.
	_ = os.WriteFile("/proc/self/comm", []byte("lock-keeper"), 0)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, nil, fmt.Errorf("adopting the command's orphans: %w", err)
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return 0, nil, err
	}

	// Pdeathsig holds from the first instruction, but for the command alone.
	// It follows the starting thread, which therefore has to last.
	runtime.LockOSThread()
	if group, err = spawn(o, &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}); err != nil {
		return 0, nil, err
	}

	// The pipe covers the group. When one end closes, the kernel sends the other end's I/O signal
	// to its owner; here that is KILL, to the group. Only the keeper's death closes them, in either order.
	for _, end := range pipe {
		err = errors.Join(err,
			fcntl(end, unix.F_SETOWN, -group), fcntl(end, unix.F_SETSIG, int(unix.SIGKILL)), fcntl(end, unix.F_SETFL, unix.O_ASYNC))
	}
	if err != nil {
		_ = unix.Kill(-group, unix.SIGKILL)
		return 0, nil, fmt.Errorf("tying the command's life to zklock's: %w", err)
	}
	return group, func() {
		for _, end := range pipe {
			_ = fcntl(end, unix.F_SETFL, 0)
		}
	}, nil
}

func fcntl(fd, command, arg int) error {
	_, err := unix.FcntlInt(uintptr(fd), command, arg)
	return err
}
