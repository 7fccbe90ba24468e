package zklocktest

import (
	"cmp"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm sleeps accurately. An idle Go process waits in epoll, whose timeout is
// in whole milliseconds, so its timers are late by up to one. A timerfd ends that
// wait on time, and takes no thread.
type alarm struct {
	file *os.File
	raw  syscall.RawConn
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "timerfd")
	raw, err := file.SyscallConn()
	return &alarm{file, raw}, err
}

// sleep fails once the alarm is closed.
func (a *alarm) sleep(d time.Duration) (err error) {
	if d <= 0 {
		return nil
	}
	// Setting the timer clears its last expiry, so it need never be read.
	due := time.Now().Add(d)
	closed := a.raw.Read(func(fd uintptr) (done bool) {
		left := time.Until(due)
		if left > 0 {
			err = unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(left.Nanoseconds())}, nil)
		}
		return left <= 0 || err != nil
	})
	return cmp.Or(closed, err)
}

func (a *alarm) close() { _ = a.file.Close() }
