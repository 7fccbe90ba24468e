//go:build unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// forwardedSignals end a wait for the lock, and once the command runs go to its group.
var forwardedSignals = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM,
}

// A job is a command and what it starts, in a process group of their own.
// To that group zklock plays the part of a shell: it lends it the terminal, and passes on stops.
type job struct {
	ended chan int // receives the command's exit status

	group       int // also the command's process id
	mayRun      func() bool
	untie       func()
	interrupted atomic.Bool // zklock itself has sent INT
	closing     chan struct{}
	controlling sync.WaitGroup

	// These belong to the control goroutine until it ends.
	terminal  *terminal
	suspended bool
	fate      unix.WaitStatus
}

// startJob starts command. A suspended job is resumed only if mayRun reports true.
func startJob(command *exec.Cmd, mayRun func() bool) (*job, error) {
	j := &job{ended: make(chan int, 1), mayRun: mayRun, closing: make(chan struct{}), terminal: openTerminal()}
	children := make(chan os.Signal, 1)
	signal.Notify(children, unix.SIGCHLD)
	jobControl := catch(unix.SIGTSTP, unix.SIGCONT, unix.SIGWINCH)

	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	j.terminal.lendAtStart(command.SysProcAttr)
	untie, err := startTied(command)
	// Only now, or the command would inherit it: zklock must not be stopped for using the
	// terminal from the background, because it could then neither keep the lock nor kill.
	signal.Ignore(unix.SIGTTIN, unix.SIGTTOU)
	if err != nil {
		j.terminal.takeBack()
		return nil, err
	}
	j.group, j.untie = command.Process.Pid, untie
	j.controlling.Go(func() { j.control(children, jobControl) })
	return j, nil
}

// signal sends sig to the whole group, if any of it is left.
func (j *job) signal(sig os.Signal) {
	if sig == unix.SIGINT {
		j.interrupted.Store(true)
	}
	number, _ := sig.(syscall.Signal)
	_ = unix.Kill(-j.group, number)
}

// alive reports whether the group has a member, be it one that zklock may not signal.
func (j *job) alive() bool { return !errors.Is(unix.Kill(-j.group, 0), unix.ESRCH) }

// close takes the terminal back and lets go of whatever the command left running.
func (j *job) close() {
	close(j.closing)
	j.controlling.Wait()
	j.untie()
	if !j.terminal.takeBack() || !j.fate.Signaled() {
		return
	}
	j.terminal.restoreModes()
	if j.fate.Signal() == unix.SIGINT && !j.interrupted.Load() {
		// Ctrl-C reached the command's group alone, but was meant for a calling script too.
		_ = unix.Kill(0, unix.SIGINT)
	}
}

func (j *job) control(children, jobControl chan os.Signal) {
	for {
		select {
		case <-j.closing:
			return
		case <-children:
			j.reap(jobControl)
		case sig := <-jobControl:
			if sig == unix.SIGCONT {
				j.resume()
			} else {
				j.signal(sig)
			}
		}
	}
}

// reap collects every child that has ended, adopted ones too, and acts on the command's changes of state.
func (j *job) reap(jobControl chan<- os.Signal) {
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED, nil)
		switch {
		case pid <= 0:
			return
		case pid != j.group:
		case status.Stopped():
			j.stopped(status.StopSignal(), jobControl)
		case status.Signaled():
			j.fate = status
			j.ended <- exitSignalBase + int(status.Signal())
		default:
			j.ended <- status.ExitStatus()
		}
	}
}

// stopped acts on the command's having been stopped by sig.
func (j *job) stopped(sig syscall.Signal, jobControl chan<- os.Signal) {
	wantsTerminal := sig == unix.SIGTTIN || sig == unix.SIGTTOU
	j.terminal.wanted = j.terminal.wanted || wantsTerminal
	switch {
	case !j.terminal.exists(), sig == unix.SIGSTOP && !j.terminal.lent:
		// Not job control: whoever stopped the command will continue it, and the lock is kept.
	case wantsTerminal && j.terminal.inForeground():
		j.resume()
	case underJobControl():
		j.suspend(jobControl)
	case !wantsTerminal:
		j.resume() // no shell could ever type "fg"
	}
}

// suspend stops the job and then zklock's own group, so that the shell above sees a stopped job.
func (j *job) suspend(jobControl chan<- os.Signal) {
	j.suspended = true
	j.signal(unix.SIGSTOP) // a member that ignores TSTP must not run on while the lease runs out
	j.terminal.takeBack()
	signal.Ignore(unix.SIGTSTP)
	_ = unix.Kill(0, unix.SIGTSTP)
	signal.Notify(jobControl, unix.SIGTSTP)
	_ = unix.Kill(os.Getpid(), unix.SIGSTOP) // once Go has caught TSTP, it cannot stop a process again
}

func (j *job) resume() {
	switch {
	case j.mayRun():
		j.suspended = false
		j.terminal.lend(j.group)
		j.signal(unix.SIGCONT)
	case j.suspended: // someone else may hold the lock by now: not even a TERM handler may run
		j.signal(unix.SIGKILL)
	}
}
